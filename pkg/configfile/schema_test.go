package configfile

import (
	"bytes"
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

const publishedSchema = "../../docs/config.schema.json"

var update = flag.Bool("update", false, "write "+publishedSchema)

func schemaText(t *testing.T) []byte {
	var text bytes.Buffer
	if err := WriteSchema(&text); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func TestThePublishedSchemaIsCurrent(t *testing.T) {
	if *update {
		if err := os.WriteFile(publishedSchema, schemaText(t), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if published, err := os.ReadFile(publishedSchema); err != nil || !bytes.Equal(published, schemaText(t)) {
		t.Errorf("run `go test ./pkg/configfile -run Schema -update` (%v)", err)
	}
}

func TestTheSchemaDescribesWhatTheReaderAsksForAndNothingElse(t *testing.T) {
	for i, section := range Reference() {
		var asked []string
		for _, s := range section.Settings {
			if asked = append(asked, s.Keys...); s.EN == "" || s.ZH == "" {
				t.Errorf("descriptions.go needs words for %q in %s", s.Keys, section.Name)
			}
		}
		outline := outlines()[i]
		for _, s := range outline.Settings {
			for _, key := range s.Keys {
				if !slices.Contains(asked, key) {
					t.Errorf("the reader does not ask for %q in %s, or no sample leads to it", key, section.Name)
				}
			}
		}
	}
}

// validator returns another project's check of a file against the schema.
func validator(t *testing.T) func(file []byte) error {
	var parsed jsonschema.Schema
	if err := json.Unmarshal(schemaText(t), &parsed); err != nil {
		t.Fatal(err)
	}
	resolved, err := parsed.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(file []byte) error {
		root := (&reader{}).parse(file) // which takes comments, TOML and Markdown's fences
		var value any
		if err := json.Unmarshal([]byte(root.json()), &value); err != nil {
			return err
		}
		return resolved.Validate(value)
	}
}

func TestEveryExampleFitsTheSchema(t *testing.T) {
	validate, examples := validator(t), 0
	fenced := regexp.MustCompile("(?s)```(?:jsonc?|toml)\n.*?```")
	isConfig := regexp.MustCompile(`"(mcpServers|mcpEndpoint|endpoints|groups|alertChannels)": *["{]|\[mcp_servers`)
	visit := func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path) // a folder has none
		found := fenced.FindAll(text, -1)
		if filepath.Base(path) == "config.json" {
			found = [][]byte{text}
		}
		for _, example := range slices.DeleteFunc(found, func(example []byte) bool { return !isConfig.Match(example) }) {
			examples++
			if err := validate(example); err != nil {
				t.Errorf("%s: %v\n%s", path, err, example)
			}
		}
		return err
	}
	for _, root := range []string{"docs", "examples", "README.md", "README.zh-CN.md"} {
		if err := filepath.WalkDir("../../"+root, visit); err != nil {
			t.Fatal(err)
		}
	}
	if examples < 10 {
		t.Errorf("only %d examples were found", examples)
	}
}

func TestTheSchemaMarksMistakes(t *testing.T) {
	validate := validator(t)
	for _, file := range []string{
		`{"mcpServers": {"s": {"command": "npx", "args": "-y"}}}`,
		`{"mcpServers": {"s": {"url": "http://h", "confirm": "please"}}}`,
		`{"mcpServers": {"s": {"url": "http://h", "auth": {"type": "beerer"}}}}`,
		`{"mcpServers": {"s": {"url": "http://h", "tools": {"t": {"pinn": {}}}}}}`,
		`{"endpoints": {"e": {"url": "ws://h", "dailyCap": 0}}}`,
		`{"endpoints": {"e": {"url": "ws://h", "deadlines": "5s"}}}`,
		`{"groups": {"g": {"stage": {"percent": "half"}}}}`,
	} {
		if validate([]byte(file)) == nil {
			t.Errorf("%s was accepted", file)
		}
	}
}
