package cli

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var unnamedFile = failure("usage", "Give standard input a file name with --name.", "请用 --name 为标准输入指定文件名。")

func noteCommand() *cobra.Command {
	return group("note", tr("Read, add and delete what an endpoint or a group can recall",
		"管理笔记，即接入点或分组记住的内容"), noteList(), noteAdd(), noteUpload(), noteDelete())
}

func (s *session) notes() v1.NoteServiceClient { return v1.NewNoteServiceClient(s.conn) }

// onNotes is command, for one that acts on the notes of the endpoint or group that its flags name.
func onNotes(use, short string, run func(s *session, endpointID, groupID string, args []string) error) *cobra.Command {
	var endpoint, group string
	cmd := command(use, short, func(s *session, args []string) (err error) {
		var endpointID, groupID string
		if group != "" {
			groupID, err = s.id(groupKind, group)
		} else {
			endpointID, err = s.id(endpointKind, endpoint)
		}
		if err != nil {
			return err
		}
		return run(s, endpointID, groupID, args)
	})
	cmd.Flags().StringVarP(&endpoint, "endpoint", "e", "", tr("the notes of this endpoint", "此接入点的笔记"))
	cmd.Flags().StringVar(&group, "group", "", tr("the notes that all endpoints of this group share", "此分组中所有接入点共用的笔记"))
	completeFlag(cmd, "endpoint", endpointKind.complete)
	completeFlag(cmd, "group", groupKind.complete)
	cmd.MarkFlagsOneRequired("endpoint", "group")
	cmd.MarkFlagsMutuallyExclusive("endpoint", "group")
	return cmd
}

func noteList() *cobra.Command {
	var flags listing
	return flags.declare(onNotes("list", tr("List notes, newest first", "列出笔记，最新的在前"), func(s *session, endpointID, groupID string, _ []string) error {
		list := &v1.ListNotesResponse{}
		notes, err := collectRecent(s, flags.limit, func(size int32, token string) ([]*v1.Note, string, error) {
			page, err := s.notes().ListNotes(s.ctx, &v1.ListNotesRequest{EndpointId: endpointID, GroupId: groupID, Search: flags.search, PageSize: size, PageToken: token})
			list.TotalCount, list.Files = page.GetTotalCount(), page.GetFiles()
			return page.GetNotes(), page.GetNextPageToken(), err
		})
		list.Notes = notes
		return s.show(list, err, table(notes, "ID|TIME|FROM|TEXT", func(n *v1.Note) []any {
			return []any{n.GetId(), n.GetCreateTime(), cmp.Or(n.GetFile(), n.GetDevice(), when(n.GetRemembered(), "agent"), "owner"), n.GetText()}
		}))
	}), recentLimit)
}

func noteAdd() *cobra.Command {
	return onNotes("add TEXT...", tr("Add a note", "添加笔记"), func(s *session, endpointID, groupID string, args []string) error {
		note, err := s.notes().CreateNote(s.ctx, &v1.CreateNoteRequest{EndpointId: endpointID, GroupId: groupID, Text: strings.Join(args, " ")})
		return s.show(note, err, line(tr("Added %s.", "已添加 %s。"), note.GetId()))
	})
}

func noteUpload() *cobra.Command {
	var name string
	cmd := onNotes("upload FILE", tr("Turn a text or Markdown file into notes, in place of any earlier file of its name",
		"把文本或 Markdown 文件导入为笔记，替换此前的同名文件"),
		func(s *session, endpointID, groupID string, args []string) error {
			if args[0] == "-" && name == "" {
				return unnamedFile.New()
			}
			content, err := s.readFile(args[0])
			if err != nil {
				return err
			}
			done, err := s.notes().UploadNotes(s.ctx, &v1.UploadNotesRequest{EndpointId: endpointID, GroupId: groupID, File: cmp.Or(name, filepath.Base(args[0])), Content: content})
			return s.show(done, err, line(tr("Notes added: %d. Replaced: %d.", "新增 %d 条笔记，替换 %d 条。"), done.GetNoteCount(), done.GetReplacedCount()))
		})
	cmd.Flags().StringVar(&name, "name", "", tr("the name to store the file under (default its own)", "保存时使用的文件名（默认为原文件名）"))
	cmd.Example = "  queqiao note upload manual.md --group bears"
	return cmd
}

func noteDelete() *cobra.Command {
	request := &v1.DeleteNotesRequest{}
	cmd := onNotes("delete [ID]", tr("Delete a note, or many", "删除一条或多条笔记"), func(s *session, endpointID, groupID string, args []string) error {
		request.EndpointId, request.GroupId, request.NoteId = endpointID, groupID, strings.Join(args, "")
		done, err := s.notes().DeleteNotes(s.ctx, request)
		return s.show(done, err, line(tr("Notes deleted: %d.", "已删除 %d 条笔记。"), done.GetDeletedCount()))
	})
	cmd.Flags().StringVar(&request.File, "file", "", tr("all notes of the uploaded file with this `name`", "删除此`文件名`下上传的全部笔记"))
	cmd.Flags().StringVar(&request.Device, "device", "", tr("all that the device with this `serial` number remembered", "删除此`序列号`的设备记下的全部笔记"))
	cmd.Flags().BoolVar(&request.All, "all", false, tr("all notes", "删除全部笔记"))
	return cmd
}
