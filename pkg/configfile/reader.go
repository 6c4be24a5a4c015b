package configfile

import (
	"bytes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/humanjson"
)

// A reader walks one file. It keeps the first problem and carries on with zero values, so the
// code that reads an entry checks for none until the entry ends.
type reader struct {
	options  Options
	sources  Sources
	file     *humanjson.File
	entryEnv map[string]string // while a command's arguments are read
	dotenv   map[string]string
	inputs   map[string]node // the defaults of VS Code's inputs, by id
	withheld map[string]bool // the variables of dotenv that commands do not inherit

	config         *v1.Config
	servers        map[string]*v1.ConfigServer // by name; nil for one that was left out
	skippedServers map[string]bool             // by name; what is stored for them stays
	// defaultGroup is the group of the endpoints that have no "groups", or "".
	defaultGroup string
	copied       int // bytes of settings repeated for several entries

	problem *cause.Error
}

// maxCopiedBytes bounds what variables and per-endpoint settings repeat, so that a small file
// cannot become a huge configuration.
const maxCopiedBytes = 24 << 20

var tooMuchCopied = problem("too_much_repeated",
	"Variables, included files and per-endpoint settings add up to more than the limit of %d MiB.",
	"变量、引用的文件和各接入点的单独设置合计超过 %d MiB 的上限。")

// mayCopy counts size bytes against maxCopiedBytes on behalf of n.
func (n node) mayCopy(size int) bool {
	if n.r.copied += size; n.r.copied > maxCopiedBytes {
		n.fail(tooMuchCopied, maxCopiedBytes>>20)
		return false
	}
	return true
}

func (r *reader) fail(problem *cause.Error) {
	if r.problem == nil {
		r.problem = problem
	}
}

func (r *reader) failAt(offset int, problem *cause.Error) {
	if r.problem == nil {
		r.problem = r.file.Place(offset, problem)
	}
}

// parse returns the root, which is absent after a problem.
func (r *reader) parse(data []byte) node {
	if r.file, r.problem = parse(data); r.problem != nil {
		return node{}
	}
	return node{r: r, key: "{…}", value: &r.file.Root}
}

func parse(data []byte) (*humanjson.File, *cause.Error) {
	if len(data) > MaxBytes {
		return nil, tooLarge.New(MaxBytes >> 20)
	}
	text, problem := humanjson.Decode(data)
	switch text = humanjson.Unfence(text); {
	case problem != nil:
		return nil, problem
	case len(bytes.TrimSpace(text)) == 0:
		return nil, nothingFound.New()
	case humanjson.IsTOML(text):
		return humanjson.ParseTOML(text)
	}
	return humanjson.Parse(text)
}

// try reads one entry, and returns its first problem without failing the file.
func (r *reader) try(read func()) *cause.Error {
	outer := r.problem
	r.problem = nil
	read()
	problem := r.problem
	r.problem = outer
	return problem
}

func (r *reader) skip(kind, name string, problem *cause.Error) {
	r.config.Skipped = append(r.config.Skipped, &v1.ConfigEntry{
		Kind: kind, Name: name, Action: v1.ConfigAction_CONFIG_ACTION_SKIPPED, Cause: problem.Cause,
	})
}
