// Package notes has the tab on which an endpoint's or a group's notes are read, added, uploaded and deleted.
package notes

import (
	"context"

	"github.com/a-h/templ"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// An Owner is the endpoint or the group whose notes these are. One of the ids is set.
type Owner struct{ EndpointID, GroupID string }

func (o Owner) section() string {
	if o.GroupID != "" {
		return ui.GroupsPath
	}
	return "/endpoints"
}

func (o Owner) path() string { return o.section() + "/" + o.EndpointID + o.GroupID + "/notes" }

// Mount adds the tab's forms to router. Packages endpoints and groups show the tab, under their headings.
func Mount(router *web.Router) {
	for path, ownerOf := range map[string]func(id string) Owner{
		"/endpoints/{id}/notes": func(id string) Owner { return Owner{EndpointID: id} },
		"/groups/{id}/notes":    func(id string) Owner { return Owner{GroupID: id} },
	} {
		with := func(handle func(context.Context, *web.Request, Owner) error) web.Handler {
			return func(ctx context.Context, r *web.Request) error { return handle(ctx, r, ownerOf(r.ID())) }
		}
		router.Private("POST "+path, with(add))
		router.Private("POST "+path+"/upload", with(upload))
		router.Private("GET "+path+"/delete", with(confirmDelete))
		router.Private("POST "+path+"/delete", with(remove))
	}
}

// Tab returns the notes that the page's address asks for, with the forms.
func Tab(ctx context.Context, r *web.Request, o Owner) (templ.Component, error) {
	list, err := r.API.Notes.ListNotes(ctx, &v1.ListNotesRequest{EndpointId: o.EndpointID, GroupId: o.GroupID, Search: r.Query("q"), PageToken: r.Query("page")})
	if status.Code(err) == codes.PermissionDenied && r.User().GetTenant().GetId() != "" {
		return ui.Say(ui.Idle, tr.T(ctx, "Notes are private, so only editors and owners may read them.", "笔记属于隐私内容，只有编辑者和所有者可以查看。")), nil
	}
	return tab(o, list), err
}

func add(ctx context.Context, r *web.Request, o Owner) error {
	if _, err := r.API.Notes.CreateNote(ctx, &v1.CreateNoteRequest{EndpointId: o.EndpointID, GroupId: o.GroupID, Text: r.Form.Text("text")}); err != nil {
		return err
	}
	return r.Saved(ctx, o.path())
}

func upload(ctx context.Context, r *web.Request, o Owner) error {
	req := &v1.UploadNotesRequest{EndpointId: o.EndpointID, GroupId: o.GroupID, File: r.Form.FileName("content"), Content: r.Form.Bytes("content")}
	if err := r.Form.Err(); err != nil {
		return err
	}
	uploaded, err := r.API.Notes.UploadNotes(ctx, req)
	if err != nil {
		return err
	}
	if uploaded.GetReplacedCount() > 0 {
		return r.Done(o.path(), tr.N(ctx, uploaded.GetNoteCount(), "The earlier file is replaced, by %s note.", "The earlier file is replaced, by %s notes.", "已替换之前的同名文件，共 %s 条笔记。"))
	}
	return r.Done(o.path(), tr.N(ctx, uploaded.GetNoteCount(), "Uploaded as %s note.", "Uploaded as %s notes.", "已上传，共 %s 条笔记。"))
}

// confirmDelete comes before all but the deletion of a single note.
func confirmDelete(ctx context.Context, r *web.Request, o Owner) error {
	question := tr.T(ctx, "Delete all these notes?", "删除这里的全部笔记？")
	if file := r.Query("file"); file != "" {
		question = tr.T(ctx, "Delete the notes from “%s”?", "删除来自“%s”的笔记？", file)
	} else if device := r.Query("device"); device != "" {
		question = tr.T(ctx, "Delete all that the device “%s” remembered?", "删除设备“%s”记住的全部内容？", device)
	}
	return r.ConfirmRemoval(ctx, o.section(), ui.Removal{
		Question: question, Effects: []string{tr.T(ctx, "No agent can recall them afterwards. This cannot be undone.", "删除后，任何智能体都无法再查到这些内容，且无法恢复。")},
		Button: tr.T(ctx, "Delete", "删除"), Cancel: o.path(),
	})
}

func remove(ctx context.Context, r *web.Request, o Owner) error {
	deleted, err := r.API.Notes.DeleteNotes(ctx, &v1.DeleteNotesRequest{
		EndpointId: o.EndpointID, GroupId: o.GroupID, NoteId: r.Query("note"), File: r.Query("file"), Device: r.Query("device"), All: r.Query("all") == "true",
	})
	if err != nil {
		return err
	}
	return r.Done(r.Next(o.path()), tr.N(ctx, deleted.GetDeletedCount(), "%s note deleted.", "%s notes deleted.", "已删除 %s 条笔记。"))
}
