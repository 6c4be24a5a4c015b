// Package document reads an OpenAPI document, in JSON or YAML, as a tree whose nodes know their
// line and column, and follows its references. It knows nothing else of OpenAPI.
//
// It builds no model of the document, so a fault in a part that no tool needs does no harm.
package document

import (
	"net/url"
	"path"
	"strconv"
	"strings"

	"queqiao/pkg/cause"
	"queqiao/pkg/humanjson"
)

const (
	// MaxBytes is for a document with all that it refers to. One of 1,000 operations takes about 4 MiB.
	MaxBytes = 32 << 20
	// maxFiles allows a file for each schema of a large API (DigitalOcean has 1,500), and bounds the requests that one causes.
	maxFiles = 2000
	// maxHops ends references that lead only to each other.
	maxHops = 32
)

var (
	// TooLarge takes MaxBytes in MiB.
	TooLarge = fault("too_large", "The OpenAPI document is larger than the limit of %d MiB.", "OpenAPI 文档超过 %d MiB 的上限。")

	inMain       = fault("", "In the OpenAPI document: %s", "OpenAPI 文档中：%s")
	inOther      = fault("", "In %q, to which the OpenAPI document refers: %s", "OpenAPI 文档引用的 %q 中：%s")
	tooManyFiles = fault("too_many_files", "It refers to more than the limit of %d files.", "引用的文件超过 %d 个的上限。")
	danglingRef  = fault("dangling_ref", "The reference to %q leads nowhere.", "对 %q 的引用没有对应的内容。")
	localRef     = fault("local_ref",
		"This refers to a local file, which is never read. Bundle the document into one file, or give its URL.",
		"这里引用了本地文件，而本地文件不会被读取。请把文档合并为一个文件，或改为提供其地址。")
)

func fault(code, en, zh string) *cause.Kind {
	return &cause.Kind{Code: "openapi_" + code, EN: en, ZH: zh}
}

// Fetch returns what is at an HTTP URL, and the URL at which redirects ended. Its error is a cause.
type Fetch func(address *url.URL) (data []byte, final *url.URL, err error)

// A Set is a document, and those that its references have led to. It is not safe for concurrent use.
type Set struct {
	fetch         Fetch
	main          *Document
	byURL         map[string]*Document
	followed      map[*Node]*Node
	bytes, values int
	failure       *cause.Error
}

// A Document is one file of a Set.
type Document struct {
	set  *Set
	url  *url.URL // nil if it was uploaded
	root *Node
	json *humanjson.File // nil for YAML
}

// Read parses a main document, which came from address, or was uploaded if that is nil.
func Read(data []byte, address *url.URL, fetch Fetch) (*Set, error) {
	s := &Set{fetch: fetch, byURL: map[string]*Document{}, followed: map[*Node]*Node{}}
	s.main = &Document{set: s, url: address}
	if problem := s.add(s.main, data); problem != nil {
		return nil, problem
	}
	return s, nil
}

// Root returns the main document's top value.
func (s *Set) Root() *Node { return s.main.root }

// Err returns why another file could not be had. What has been read is then incomplete.
func (s *Set) Err() error {
	if s.failure == nil {
		return nil
	}
	return s.failure
}

func (s *Set) add(d *Document, data []byte) *cause.Error {
	if s.bytes += len(data); s.bytes > MaxBytes {
		return TooLarge.New(MaxBytes >> 20)
	}
	if problem := d.parse(data); problem != nil {
		return d.name(problem)
	}
	if s.values > humanjson.MaxValues {
		return d.name(humanjson.TooManyValues.New(humanjson.MaxValues))
	}
	if d.url != nil {
		s.byURL[d.url.String()] = d
	}
	return nil
}

// name says which file a problem is in, without its URL, and keeps the problem's code.
func (d *Document) name(problem *cause.Error) *cause.Error {
	named := inMain.New(problem)
	if d != d.set.main {
		named = inOther.New(path.Base(d.url.Path), problem)
	}
	named.Cause.Code = problem.Cause.GetCode()
	return named
}

// Resolve follows n's "$ref", if it has one, to the end.
func (s *Set) Resolve(n *Node) (*Node, *cause.Error) {
	for hops := 0; n.Get("$ref").Is(String); hops++ {
		ref := n.Get("$ref")
		if n = s.Follow(ref); n == nil || hops == maxHops {
			_, pointer, _ := strings.Cut(ref.Text(), "#")
			return nil, ref.Place(danglingRef.New("#" + pointer))
		}
	}
	return n, nil
}

// Follow returns what the value of a "$ref" points at, or nil.
func (s *Set) Follow(ref *Node) *Node {
	target, known := s.followed[ref]
	if known {
		return target
	}
	file, pointer, _ := strings.Cut(ref.Text(), "#")
	d := ref.document
	if file != "" {
		d = s.other(ref, file)
	}
	if d != nil {
		target = d.root.at(pointer)
	}
	s.followed[ref] = target
	return target
}

// other returns the document that ref names, and fetches each once. After a failure it fetches no more.
func (s *Set) other(ref *Node, file string) *Document {
	address, err := url.Parse(file)
	if err != nil || s.failure != nil {
		return nil
	}
	if base := ref.document.url; base != nil {
		address = base.ResolveReference(address)
	}
	d := s.byURL[address.String()]
	switch {
	case d != nil:
		return d
	case address.Scheme != "http" && address.Scheme != "https":
		s.failure = ref.Place(localRef.New())
		return nil
	case len(s.byURL) > maxFiles:
		s.failure = s.main.name(tooManyFiles.New(maxFiles))
		return nil
	}
	d = &Document{set: s, url: address}
	data, final, err := s.fetch(address)
	if err != nil {
		s.failure = d.name(cause.Wrap(cause.Of(err)))
		return nil
	}
	d.url, s.byURL[address.String()] = final, d
	if s.failure = s.add(d, data); s.failure != nil {
		return nil
	}
	return d
}

// at follows a JSON pointer, which generators percent-encode or not as they please.
func (n *Node) at(pointer string) *Node {
	if pointer == "" {
		return n
	}
	for step := range strings.SplitSeq(strings.TrimPrefix(pointer, "/"), "/") {
		step = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
		next := n.Get(step)
		if decoded, err := url.PathUnescape(step); next == nil && err == nil {
			next = n.Get(decoded)
		}
		if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(n.Elements()) {
			next = n.Elements()[index]
		}
		n = next
	}
	return n
}
