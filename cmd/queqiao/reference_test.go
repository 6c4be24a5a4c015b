package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"

	"queqiao/cmd/queqiao/cli"
	"queqiao/pkg/configfile"
	"queqiao/pkg/templates"
)

var update = flag.Bool("update", false, "write the generated part of the reference pages")

const (
	updateCommand = "go test ./cmd/queqiao -run Reference -update"
	// generatedMark ends the part of a page that is written by hand.
	generatedMark = "<!-- The rest of this page is generated: " + updateCommand + " -->\n"
)

func TestTheReferencePagesAreCurrent(t *testing.T) {
	for _, page := range []struct {
		path, language string
		write          func(*testing.T, io.Writer)
	}{
		{"docs/reference/cli.md", "en", writeCLI},
		{"docs/reference/api.md", "en", writeAPI},
		{"docs/reference/config.md", "en", writeConfig},
		{"docs/zh/config.md", "zh", writeConfig},
	} {
		t.Setenv("QUEQIAO_LANG", page.language)
		published := read(t, page.path)
		head, _, _ := strings.Cut(published, generatedMark)
		var generated strings.Builder
		page.write(t, &generated)
		want := head + generatedMark + generated.String()
		if *update {
			if err := os.WriteFile("../../"+page.path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if published != want {
			t.Errorf("%s is out of date; run `%s`", page.path, updateCommand)
		}
	}
}

func TestTheChineseConfigPageHasTheEnglishExamples(t *testing.T) {
	examples := func(path string) []string {
		return regexp.MustCompile("(?s)```.*?```").FindAllString(read(t, path), -1)
	}
	if en, zh := examples("docs/config.md"), examples("docs/zh/config.md"); len(en) == 0 || !slices.Equal(en, zh) {
		t.Errorf("English:\n%s\nChinese:\n%s", strings.Join(en, "\n"), strings.Join(zh, "\n"))
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// codeLike is text that is in backquotes, or that Markdown or a reader could take for something else without them.
var codeLike = regexp.MustCompile("`[^`]*`" + `|\$?\{[^}]*\}|--[a-z][a-z=-]*|<[a-zA-Z ]+>[a-z/]*|[/\w]*[a-zA-Z]_[\w./]*\w`)

func markCode(text string) string {
	return codeLike.ReplaceAllStringFunc(text, func(found string) string { return code(strings.Trim(found, "`")) })
}

func code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func writeTable(out io.Writer, heading string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	columns := strings.Split(heading, "|")
	fmt.Fprintf(out, "\n| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
	dataDir := regexp.MustCompile(`"?` + regexp.QuoteMeta(cli.DefaultDataDir()) + `"?`) // which differs between machines
	for _, row := range rows {
		for _, cell := range row {
			cell = dataDir.ReplaceAllString(cell, "[by system](../serve.md#the-data-directory)")
			fmt.Fprintf(out, "| %s ", strings.ReplaceAll(markCode(cell), "|", `\|`))
		}
		fmt.Fprintln(out, "|")
	}
}

func writeCLI(_ *testing.T, out io.Writer) {
	var local, single, families []*cobra.Command
	for _, cmd := range newRoot().Commands() {
		switch {
		case cmd.Name() == "help" || cmd.Name() == "completion":
		case !cmd.HasPersistentFlags():
			local = append(local, cmd)
		case cmd.HasSubCommands():
			families = append(families, cmd)
		default:
			single = append(single, cmd)
		}
	}
	// serve comes first, and so do its flags.
	serve := slices.IndexFunc(local, func(cmd *cobra.Command) bool { return cmd.Name() == "serve" })
	fmt.Fprintf(out, "\n## Running Queqiao\n\n%s\n", markCode(environmentHelp()))
	writeCommands(out, "queqiao ", slices.Concat(local[serve:serve+1], local[:serve], local[serve+1:])...)

	fmt.Fprint(out, "\n## Managing a running Queqiao\n\nEvery command below takes these flags. Each is also a variable: `--token` is `QUEQIAO_TOKEN`.\n")
	var shared [][]string
	single[0].PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		name, meaning := describeFlag(flag)
		shared = append(shared, []string{code(name), meaning})
	})
	writeTable(out, "Flag|Meaning", shared)
	fmt.Fprint(out, "\n### Single commands\n")
	writeCommands(out, "queqiao ", single...)
	for _, family := range families {
		fmt.Fprintf(out, "\n### %s\n\n%s.\n", family.Name(), markCode(family.Short))
		writeCommands(out, family.CommandPath()+" ", family)
	}
}

// writeCommands lists the commands under parents, and then their flags. A flag that several share is listed once.
func writeCommands(out io.Writer, prefix string, parents ...*cobra.Command) {
	var commands, flags [][]string
	for _, parent := range parents {
		for _, cmd := range withDescendants(parent) {
			if cmd.Hidden || cmd.HasSubCommands() {
				continue
			}
			commands = append(commands, []string{code(strings.TrimSuffix(strings.TrimPrefix(cmd.UseLine(), "queqiao "), " [flags]")), cmd.Short})
			path := strings.TrimPrefix(cmd.CommandPath(), prefix)
			cmd.Flags().VisitAll(func(flag *pflag.Flag) {
				if flag.Name == "help" || parent.PersistentFlags().Lookup(flag.Name) != nil ||
					path == "service install" && serveCommand().Flag(flag.Name) != nil { // it takes all of those
					return
				}
				name, meaning := describeFlag(flag)
				if i := slices.IndexFunc(flags, func(row []string) bool { return row[0] == code(name) && row[2] == meaning }); i >= 0 {
					flags[i][1] += ", " + path
				} else {
					flags = append(flags, []string{code(name), path, meaning})
				}
			})
		}
	}
	writeTable(out, "Command|Does", commands)
	writeTable(out, "Flag|For|Meaning", flags)
}

func writeConfig(_ *testing.T, out io.Writer) {
	for _, section := range configfile.Reference() {
		fmt.Fprintf(out, "\n### %s\n\n%s\n", section.Name, tr(section.EN, section.ZH))
		var rows [][]string
		for i, s := range section.Settings {
			if i > 0 && s.EN == section.Settings[i-1].EN { // settings of another program
				rows[len(rows)-1][0] += ", " + code(s.Keys...)
				continue
			}
			meaning := tr(s.EN, s.ZH)
			if s.Choices != nil {
				meaning += fmt.Sprintf(tr(" One of %s.", "可选 %s。"), code(s.Choices...))
			}
			for _, inner := range regexp.MustCompile(`#/definitions/(\w+)`).FindAllStringSubmatch(fmt.Sprint(s.Schema), 1) {
				meaning += fmt.Sprintf(tr(" See [%[1]s](#%s).", "见 [%[1]s](#%s)。"), inner[1], strings.ToLower(inner[1]))
			}
			rows = append(rows, []string{code(s.Keys...), meaning})
		}
		writeTable(out, tr("Key|Meaning", "配置项|含义"), rows)
	}
	fmt.Fprintf(out, "\n## %s\n", tr("Templates", "模板"))
	var rows [][]string
	for _, template := range templates.All() {
		form := template.Form()
		var fields []string
		for _, field := range form.GetFields() {
			note := ""
			if field.GetDefaultValue() != "" {
				note = fmt.Sprintf(tr(" (default %s)", "（默认 %s）"), code(field.GetDefaultValue()))
			} else if !field.GetRequired() {
				note = tr(" (optional)", "（可选）")
			}
			fields = append(fields, code(field.GetKey())+note+tr(": ", "：")+tr(field.GetHelp(), field.GetHelpZh()))
		}
		rows = append(rows, []string{code(form.GetId()), tr(form.GetDescription(), form.GetDescriptionZh()), cmp.Or(strings.Join(fields, " "), tr("None", "无"))})
	}
	writeTable(out, tr("`template`|Server|Fields", "`template`|服务|字段"), rows)
}

// writeAPI reads the proto files as text, because compiled descriptors have no comments. `buf format` fixes their layout.
func writeAPI(t *testing.T, out io.Writer) {
	const comment = `((?:^ *//.*\n)*)`
	sentences := func(lines string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(lines, "// ", "")), " ")
	}
	caller := func(access string) string { return strings.ReplaceAll(strings.ToLower(access), "_", " ") }

	var routes struct {
		HTTP struct{ Rules []map[string]string }
	}
	if err := yaml.Unmarshal([]byte(read(t, "proto/http.yaml")), &routes); err != nil {
		t.Fatal(err)
	}
	route := map[string]string{}
	for _, rule := range routes.HTTP.Rules {
		for _, method := range []string{"get", "post", "put", "patch", "delete"} {
			if path := rule[method]; path != "" {
				route[rule["selector"]] = code(strings.ToUpper(method) + " " + strings.TrimPrefix(path, "/api/v1/"))
			}
		}
	}

	var source, services strings.Builder
	files, _ := filepath.Glob("../../proto/queqiao/v1/*.proto") // the pattern is well formed
	for _, file := range files {
		source.WriteString(read(t, strings.TrimPrefix(file, "../../")))
	}
	rpcs, used := regexp.MustCompile(`(?m)`+comment+`  rpc (\w+).*\n +option \(access\) = ACCESS_(\w+);`), map[string]int{}
	for _, service := range regexp.MustCompile(`(?m)`+comment+`^service (\w+) \{\n((?s).*?)^\}`).FindAllStringSubmatch(source.String(), -1) {
		var rows [][]string
		for _, rpc := range rpcs.FindAllStringSubmatch(service[3], -1) {
			if used[rpc[3]]++; rpc[1] == "" {
				t.Errorf("%s.%s needs a comment that says what it does", service[2], rpc[2])
			}
			rows = append(rows, []string{code(rpc[2]), cmp.Or(route["queqiao.v1."+service[2]+"."+rpc[2]], "gRPC only"), caller(rpc[3]), sentences(rpc[1])})
		}
		if len(rows) != strings.Count(service[3], "  rpc ") {
			t.Errorf("only %d RPCs of %s were read", len(rows), service[2])
		}
		fmt.Fprintf(&services, "\n## %s\n\n%s\n", service[2], markCode(sentences(service[1])))
		writeTable(&services, "RPC|REST|Access|Does", rows)
	}

	var callers [][]string
	for _, access := range regexp.MustCompile(`(?m)`+comment+`  ACCESS_(\w+) = `).FindAllStringSubmatch(source.String(), -1) {
		if used[access[2]] > 0 {
			callers = append(callers, []string{caller(access[2]), strings.ReplaceAll(sentences(access[1]), "ACCESS_WRITE", `"write"`)})
		}
	}
	fmt.Fprint(out, "\n## Who may call\n")
	writeTable(out, "Access|Callers", callers)
	fmt.Fprint(out, &services)
}
