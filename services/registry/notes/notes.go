// Package notes keeps what agents remember and what their owners upload. It has the built-in server's
// remember, recall and forget, and serves NoteService.
//
// Notes are encrypted, so PostgreSQL cannot search them. Each registry indexes those in use in its memory.
package notes

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// maxNoteRunes is some minutes of speech, and one such note in Chinese still fits a reply to the cloud.
	maxNoteRunes = 1000
	// An endpoint or a group may have years of notes and a few books, which take seconds to index.
	maxNotes, maxNotebookMiB = 20_000, 4
	// minTenantMiB is for all of a tenant's notes. A larger quota of endpoints brings 1 MiB for each.
	minTenantMiB = 128
	// rowBytes is about what a note takes beside its text, in the database and in memory.
	rowBytes = 256
)

var (
	emptyNote = &cause.Kind{
		Code: "note_empty", Status: codes.InvalidArgument,
		EN: "The note has no text, so nothing was stored.",
		ZH: "笔记没有内容，未保存。",
	}
	noteTooLong = &cause.Kind{
		Code: "note_too_long", Status: codes.InvalidArgument,
		EN: "A note holds at most %d characters, so nothing was stored. Split it into several.",
		ZH: "一条笔记最多 %d 个字符，未保存。请拆成几条。",
	}
	notebookFull = &cause.Kind{
		Code: "notes_full", Status: codes.ResourceExhausted,
		EN: "Nothing was stored: an endpoint or a group holds at most %d notes and %d MiB of text. Delete some first.",
		ZH: "未保存：每个接入点或分组最多保存 %d 条笔记、%d MiB 文本。请先删除一部分。",
	}
	tenantFull = &cause.Kind{
		Code: "tenant_notes_full", Status: codes.ResourceExhausted,
		EN: "Nothing was stored: this tenant's notes would take over %d MiB. Delete some, or ask an admin to raise the quota of endpoints.",
		ZH: "未保存：此租户的笔记将超过 %d MiB。请删除一部分，或请管理员提高接入点配额。",
	}
)

// Service implements NoteService, and has the tools.
type Service struct {
	v1.UnimplementedNoteServiceServer
	store *store.Store
	cache cache
}

// New returns a service that holds nothing until it is used.
func New(st *store.Store) *Service { return &Service{store: st, cache: cache{store: st}} }

// An owner is the endpoint or the group that a notebook belongs to. One of the two ids is set.
type owner struct{ tenantID, endpointID, groupID string }

// id is also the notebook's.
func (o owner) id() string { return cmp.Or(o.endpointID, o.groupID) }

func checkText(text string) (string, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", emptyNote.New().On("text")
	case utf8.RuneCountInString(text) > maxNoteRunes:
		return "", noteTooLong.New(maxNoteRunes).On("text")
	}
	return text, nil
}

// originOf stands for where a note came from, and reveals nothing of it.
func originOf(st *store.Store, o owner, note *v1.Note) string {
	return st.Fingerprint(fmt.Sprintf("note %s %t %q %q", o.id(), note.GetRemembered(), note.GetDevice(), note.GetFile()))
}

// digestOf is the same for two notes with one origin and text.
func digestOf(st *store.Store, o owner, note *v1.Note) string {
	return st.Fingerprint(originOf(st, o, note) + note.GetText())
}

// put stores one note in place of any that is the same, which so becomes the newest.
func (s *Service) put(ctx context.Context, o owner, note *v1.Note) error {
	_, err := s.change(ctx, o, func(tx *store.Store) ([]int32, error) {
		return tx.DeleteNotesByDigest(ctx, o.id(), digestOf(tx, o, note))
	}, note)
	return err
}

func (s *Service) deleteOne(ctx context.Context, o owner, id string) (deleted int32, err error) {
	return s.change(ctx, o, func(tx *store.Store) ([]int32, error) { return tx.DeleteNote(ctx, o.id(), id) })
}

// change is every write to a notebook: it runs remove, which returns the sizes of the notes that it deleted,
// and then adds notes within the limits, giving each its id and time. It does all or nothing.
func (s *Service) change(ctx context.Context, o owner, remove func(*store.Store) ([]int32, error), add ...*v1.Note) (deleted int32, err error) {
	rows, addedBytes := make([]db.AddNotesParams, len(add)), int64(0)
	for i, note := range add {
		note.Id, note.CreateTime = store.NewID(), timestamppb.Now()
		plain, err := proto.Marshal(note)
		if err != nil {
			return 0, fmt.Errorf("encode a note: %w", err)
		}
		rows[i] = db.AddNotesParams{
			ID: note.Id, NotebookID: o.id(), Origin: originOf(s.store, o, note), Digest: digestOf(s.store, o, note),
			Bytes: int32(len(note.Text) + len(note.Device) + len(note.File)), SealedNote: s.store.Box.Seal(note.Id, plain),
		}
		addedBytes += int64(rows[i].Bytes)
	}
	err = s.store.Tx(ctx, func(tx *store.Store) error {
		notebook := db.LockNotebookParams{ID: o.id(), TenantID: o.tenantID, EndpointID: store.OrNull(o.endpointID), GroupID: store.OrNull(o.groupID)}
		if err := tx.LockNotebook(ctx, notebook); err != nil {
			return err
		}
		sizes, err := remove(tx)
		if err != nil {
			return err
		}
		deleted = int32(len(sizes))
		moreNotes, moreBytes := int32(len(rows))-deleted, addedBytes
		for _, size := range sizes {
			moreBytes -= int64(size)
		}
		total, err := tx.CountNotes(ctx, moreNotes, moreBytes, o.id())
		if err == nil && (moreNotes > 0 || moreBytes > 0) {
			err = checkRoom(ctx, tx, o.tenantID, total)
		}
		if err == nil && len(rows) > 0 {
			_, err = tx.AddNotes(ctx, rows)
		}
		return err
	})
	return deleted, err
}

// checkRoom sets no total for a tenant that is trusted, or may have any number of endpoints.
func checkRoom(ctx context.Context, tx *store.Store, tenantID string, notebook db.CountNotesRow) error {
	if notebook.Notes > maxNotes || notebook.Bytes > maxNotebookMiB<<20 {
		return notebookFull.New(maxNotes, maxNotebookMiB)
	}
	tenant, err := tx.Tenant(ctx, tenantID)
	if err != nil || tenant.Trusted || tenant.MaxEndpoints == 0 {
		return err
	}
	all, err := tx.TenantNotes(ctx, tenantID)
	if mib := int64(max(minTenantMiB, tenant.MaxEndpoints)); err == nil && all.Bytes+all.Notes*rowBytes > mib<<20 {
		return tenantFull.New(mib)
	}
	return err
}
