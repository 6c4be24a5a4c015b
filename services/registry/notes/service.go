package notes

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/humanjson"
	"queqiao/pkg/toolset/search"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	oneOwner = &cause.Kind{
		Code: "notes_owner", Status: codes.InvalidArgument,
		EN: "Give either the endpoint or the group whose notes these are.",
		ZH: "请指定笔记所属的接入点或分组，二者选其一。",
	}
	oneChoice = &cause.Kind{
		Code: "notes_to_delete", Status: codes.InvalidArgument,
		EN: "Say what to delete: one note, one file, one device's notes, or all.",
		ZH: "请指定要删除的内容：一条笔记、一个文件、一台设备的笔记或全部，只能选其一。",
	}
	nothingDeleted = &cause.Kind{
		Code: "no_such_notes", Status: codes.NotFound,
		EN: "There is no such note, file or device here, so nothing was deleted.",
		ZH: "这里没有这条笔记、这个文件或这台设备，未删除任何内容。",
	}
	notText = &cause.Kind{
		Code: "notes_not_text", Status: codes.InvalidArgument,
		EN: "This file is not plain text or Markdown. Save a Word, PDF or web document as text in UTF-8 first.",
		ZH: "此文件不是纯文本或 Markdown。Word、PDF 或网页文档请先另存为 UTF-8 文本。",
	}
	noText = &cause.Kind{
		Code: "notes_file_empty", Status: codes.InvalidArgument,
		EN: "This file has no text.",
		ZH: "这个文件没有文字内容。",
	}
)

type ownedRequest interface {
	GetEndpointId() string
	GetGroupId() string
}

// owner checks that the endpoint or group in a request is the caller's.
func (s *Service) owner(ctx context.Context, req ownedRequest) (owner, error) {
	o := owner{access.From(ctx).TenantID, req.GetEndpointId(), req.GetGroupId()}
	if (o.endpointID == "") == (o.groupID == "") {
		return o, oneOwner.New().On("endpoint_id")
	}
	if !store.IsID(o.id()) { // fingerprints and the cache know each id by one spelling
		return o, store.NotFound.New()
	}
	name, err := s.store.NotebookOwnerName(ctx, o.tenantID, store.OrNull(o.endpointID), store.OrNull(o.groupID))
	audit.Annotate(ctx, audit.Note{TargetID: o.id(), TargetName: name})
	return o, err
}

// ListNotes implements NoteService.
func (s *Service) ListNotes(ctx context.Context, req *v1.ListNotesRequest) (*v1.ListNotesResponse, error) {
	o, err := s.owner(ctx, req)
	if err != nil {
		return nil, err
	}
	size, err := resource.PageSize(req.GetPageSize())
	if err != nil {
		return nil, err
	}
	after, err := resource.PageKeys(req.GetPageToken(), 1)
	if err != nil {
		return nil, err
	}
	row, err := s.store.Notebook(ctx, o.id())
	if store.IsMissing(err) {
		return &v1.ListNotesResponse{}, nil
	} else if err != nil {
		return nil, err
	}
	var all []*v1.Note
	if err := s.cache.read(ctx, []db.Notebook{row}, func(books []*notebook) { all = newest(books, func(*v1.Note) bool { return true }) }); err != nil {
		return nil, err
	}
	resp, words, files := &v1.ListNotesResponse{TotalCount: int32(len(all))}, search.Split(req.GetSearch()), map[string]int32{}
	for _, note := range all {
		if note.GetFile() != "" {
			files[note.GetFile()]++
		}
		if len(resp.Notes) <= int(size) && (after == nil || note.GetId() < after[0]) && words.In(note.GetText(), note.GetDevice(), note.GetFile()) {
			resp.Notes = append(resp.Notes, note)
		}
	}
	resp.Notes, resp.NextPageToken = resource.CutPage(resp.Notes, size, func(note *v1.Note) []string { return []string{note.GetId()} })
	for _, file := range slices.Sorted(maps.Keys(files)) {
		resp.Files = append(resp.Files, &v1.NoteFile{File: file, NoteCount: files[file]})
	}
	return resp, nil
}

// CreateNote implements NoteService.
func (s *Service) CreateNote(ctx context.Context, req *v1.CreateNoteRequest) (*v1.Note, error) {
	o, err := s.owner(ctx, req)
	if err != nil {
		return nil, err
	}
	text, err := checkText(req.GetText())
	if err != nil {
		return nil, err
	}
	note := &v1.Note{Text: text}
	return note, s.put(ctx, o, note)
}

// UploadNotes implements NoteService.
func (s *Service) UploadNotes(ctx context.Context, req *v1.UploadNotesRequest) (*v1.UploadNotesResponse, error) {
	o, err := s.owner(ctx, req)
	if err != nil {
		return nil, err
	}
	file := strings.TrimSpace(req.GetFile())
	switch {
	case file == "":
		return nil, resource.Missing(nil, "file")
	case strings.ContainsFunc(file, unicode.IsControl):
		return nil, resource.BadCharacter(nil, "file")
	case len(req.GetContent()) > 2*maxNotebookMiB<<20: // UTF-16 may take twice the bytes
		return nil, notebookFull.New(maxNotes, maxNotebookMiB).On("content")
	}
	if err := resource.Size(nil, "file", utf8.RuneCountInString(file), resource.MaxNameRunes); err != nil {
		return nil, err
	}
	text, problem := humanjson.Decode(req.GetContent())
	if problem != nil || isOtherFormat(text) {
		return nil, notText.New().On("content")
	}
	var notes []*v1.Note
	size := 0
	for part := range split(string(text)) {
		if size += len(part); len(notes) == maxNotes || size > maxNotebookMiB<<20 {
			return nil, notebookFull.New(maxNotes, maxNotebookMiB).On("content")
		}
		notes = append(notes, &v1.Note{Text: part, File: file})
	}
	if len(notes) == 0 {
		return nil, noText.New().On("content")
	}
	slices.Reverse(notes) // so that a list of the newest first reads as the file does
	replaced, err := s.change(ctx, o, func(tx *store.Store) ([]int32, error) {
		return tx.DeleteNotesByOrigin(ctx, o.id(), originOf(tx, o, notes[0]))
	}, notes...)
	return &v1.UploadNotesResponse{NoteCount: int32(len(notes)), ReplacedCount: replaced}, err
}

// DeleteNotes implements NoteService.
func (s *Service) DeleteNotes(ctx context.Context, req *v1.DeleteNotesRequest) (*v1.DeleteNotesResponse, error) {
	o, err := s.owner(ctx, req)
	if err != nil {
		return nil, err
	}
	choices := []bool{req.GetNoteId() != "", req.GetFile() != "", req.GetDevice() != "", req.GetAll()}
	if len(slices.DeleteFunc(choices, func(chosen bool) bool { return !chosen })) != 1 {
		return nil, oneChoice.New()
	}
	deleted, err := s.change(ctx, o, func(tx *store.Store) ([]int32, error) {
		switch {
		case req.GetAll():
			return tx.DeleteAllNotes(ctx, o.id())
		case store.IsID(req.GetNoteId()):
			return tx.DeleteNote(ctx, o.id(), req.GetNoteId())
		case req.GetNoteId() != "":
			return nil, nil
		}
		origin := &v1.Note{File: req.GetFile(), Device: req.GetDevice(), Remembered: req.GetDevice() != ""}
		return tx.DeleteNotesByOrigin(ctx, o.id(), originOf(tx, o, origin))
	})
	if err == nil && deleted == 0 && !req.GetAll() {
		err = nothingDeleted.New()
	}
	return &v1.DeleteNotesResponse{DeletedCount: deleted}, err
}
