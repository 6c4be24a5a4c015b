package notes

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/builtin"
)

const (
	// maxRecalled and maxRecalledBytes bound what the model reads again at every later turn.
	maxRecalled, maxRecalledBytes = 5, 3000
	// maxSearchedMiB is for an endpoint and its groups together, whose indexes must all be in memory at once.
	maxSearchedMiB = 3 * maxNotebookMiB
	// textSchema takes the one argument of remember and forget.
	textSchema = `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`
)

var (
	tooMuchToSearch = &cause.Kind{
		Code: "notes_too_large_together",
		EN:   "The notes were not searched: those of this endpoint and its groups come to over %d MiB. Their owner must delete some.",
		ZH:   "未查找笔记：此接入点及其分组的笔记合计超过 %d MiB，需要所有者删除一部分。",
	}
	noSuchNote = &cause.Kind{
		Code: "no_such_note",
		EN:   "Nothing was forgotten: no remembered note has that text. What the owner added is deleted in the console.",
		ZH:   "未删除任何内容：没有记住过这样的笔记。所有者添加的笔记需要在控制台删除。",
	}
	whichNote = &cause.Kind{
		Code: "which_note",
		EN:   "Nothing was forgotten. If one of these is meant, call again with its exact text:\n%s",
		ZH:   "未删除任何内容。如果要删除的是下面某一条，请用它的原文再调用一次：\n%s",
	}
)

type textArgument struct {
	Text string `json:"text"`
}

type queryArgument struct {
	Query string `json:"query"`
}

// Tools returns remember, recall and forget.
func (s *Service) Tools() []builtin.Tool {
	return []builtin.Tool{
		builtin.NewTool(&mcp.Tool{
			Name: "remember", Description: "Saves a fact for later conversations, as a full sentence in the user's language.",
			InputSchema: json.RawMessage(textSchema),
		}, s.remember),
		builtin.NewTool(&mcp.Tool{
			Name: "recall", Description: "Searches saved notes and documents. Use it for questions about the user or their things. Give keywords and synonyms.",
			InputSchema: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		}, s.recall),
		builtin.NewTool(&mcp.Tool{
			Name: "forget", Description: "Deletes the saved note that has this text.",
			InputSchema: json.RawMessage(textSchema), Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)},
		}, s.forget),
	}
}

func ownerOf(call builtin.Call) owner {
	return owner{tenantID: call.TenantID, endpointID: call.EndpointID}
}

// isOwn reports whether the caller remembered a note. Callers that name no device count as one.
func isOwn(call builtin.Call, note *v1.Note) bool {
	return note.GetRemembered() && note.GetDevice() == call.Device
}

func (s *Service) remember(ctx context.Context, call builtin.Call, in textArgument) (string, error) {
	text, err := checkText(in.Text)
	if err != nil {
		return "", err
	}
	return "Remembered.", s.put(ctx, ownerOf(call), &v1.Note{Text: text, Remembered: true, Device: call.Device})
}

func (s *Service) readFor(ctx context.Context, call builtin.Call, use func([]*notebook)) error {
	rows, err := s.store.EndpointNotebooks(ctx, call.EndpointID)
	if err != nil {
		return err
	}
	var bytes int64
	for _, row := range rows {
		if bytes += row.Bytes; bytes > maxSearchedMiB<<20 {
			return tooMuchToSearch.New(maxSearchedMiB)
		}
	}
	return s.cache.read(ctx, rows, use)
}

// recall falls back on the newest notes, which answers "what do you know about me?" and a question in other words.
func (s *Service) recall(ctx context.Context, call builtin.Call, in queryArgument) (string, error) {
	zone, err := call.Zone(ctx, s.store)
	if err != nil {
		return "", err
	}
	var found []*v1.Note
	heading := "Notes, best match first:"
	err = s.readFor(ctx, call, func(books []*notebook) {
		visible := func(note *v1.Note) bool { return !note.GetRemembered() || isOwn(call, note) }
		if found = best(books, in.Query, maxRecalled, visible); len(found) == 0 {
			heading = "No note matches. The newest are:"
			found = newest(books, func(note *v1.Note) bool { return visible(note) && note.GetFile() == "" })
			found = found[:min(len(found), maxRecalled)]
		}
	})
	if len(found) == 0 {
		return "No note matches.", err
	}
	return heading + "\n" + list(found, func(note *v1.Note) string {
		if note.GetFile() != "" {
			return " (" + note.GetFile() + ")"
		}
		return note.GetCreateTime().AsTime().In(zone).Format(" (2006-01-02)") // a later note may correct an earlier one
	}), nil
}

// newest returns the notes that keep accepts, newest first.
func newest(books []*notebook, keep func(*v1.Note) bool) (found []*v1.Note) {
	for _, book := range books {
		for _, note := range slices.Backward(book.notes) {
			if note != nil && keep(note) {
				found = append(found, note)
			}
		}
	}
	slices.SortFunc(found, func(a, b *v1.Note) int { return strings.Compare(b.GetId(), a.GetId()) })
	return found
}

// list gives each note one line, so that none can pass for several. The first is there whatever its size.
func list(notes []*v1.Note, suffix func(*v1.Note) string) string {
	var lines []string
	size := 0
	for _, note := range notes {
		line := "- " + strings.Join(strings.Fields(note.GetText()), " ") + suffix(note)
		if size += len(line); size > maxRecalledBytes && len(lines) > 0 {
			break
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// forget never deletes by rank, since the best match may be another note altogether.
func (s *Service) forget(ctx context.Context, call builtin.Call, in textArgument) (string, error) {
	var meant, near []*v1.Note
	err := s.readFor(ctx, call, func(books []*notebook) {
		own := func(note *v1.Note) bool { return isOwn(call, note) }
		if meant = named(newest(books, own), in.Text); len(meant) == 0 {
			near = best(books, in.Text, maxRecalled, own)
		}
	})
	if err != nil {
		return "", err
	}
	if len(meant) > 1 {
		near = meant[:min(len(meant), maxRecalled)]
	}
	if len(near) > 0 {
		choices := list(near, func(*v1.Note) string { return "" })
		return "", whichNote.New(cause.Wrap(&v1.Cause{Message: choices, MessageZh: choices}))
	}
	if len(meant) == 0 {
		return "", noSuchNote.New()
	}
	if deleted, err := s.deleteOne(ctx, ownerOf(call), meant[0].GetId()); err != nil {
		return "", err
	} else if deleted == 0 {
		return "", noSuchNote.New()
	}
	return "Forgot: " + meant[0].GetText(), nil
}

// listMarks are what recall puts around a note, and a model copies with it.
var listMarks = regexp.MustCompile(`^\s*- |\s*[(（]\d{4}-\d\d-\d\d[)）]\s*$`)

// named returns the note whose text this is, or else all that contain it, whatever their case, spaces and punctuation.
func named(notes []*v1.Note, text string) (containing []*v1.Note) {
	bare := listMarks.ReplaceAllString(text, "")
	for _, words := range [][]string{strings.Fields(text), strings.Fields(bare)} {
		if at := slices.IndexFunc(notes, func(note *v1.Note) bool { return slices.Equal(strings.Fields(note.GetText()), words) }); at >= 0 {
			return notes[at : at+1]
		}
	}
	wanted := letters(bare)
	if len([]rune(wanted)) < 2 { // one character is in too many notes by chance
		return nil
	}
	for _, note := range notes {
		if strings.Contains(letters(note.GetText()), wanted) {
			containing = append(containing, note)
		}
	}
	return containing
}

func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsPunct(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}
