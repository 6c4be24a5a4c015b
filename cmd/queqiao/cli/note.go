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
	return group("note", "Read, add and delete what an endpoint or a group can recall", noteList(), noteAdd(), noteUpload(), noteDelete())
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
	cmd.Flags().StringVarP(&endpoint, "endpoint", "e", "", "the notes of this endpoint")
	cmd.Flags().StringVar(&group, "group", "", "the notes that all endpoints of this group share")
	completeFlag(cmd, "endpoint", endpointKind.complete)
	completeFlag(cmd, "group", groupKind.complete)
	cmd.MarkFlagsOneRequired("endpoint", "group")
	cmd.MarkFlagsMutuallyExclusive("endpoint", "group")
	return cmd
}

func noteList() *cobra.Command {
	var flags listing
	return flags.declare(onNotes("list", "List notes, newest first", func(s *session, endpointID, groupID string, _ []string) error {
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
	return onNotes("add TEXT...", "Add a note", func(s *session, endpointID, groupID string, args []string) error {
		note, err := s.notes().CreateNote(s.ctx, &v1.CreateNoteRequest{EndpointId: endpointID, GroupId: groupID, Text: strings.Join(args, " ")})
		return s.show(note, err, line("Added %s.", note.GetId()))
	})
}

func noteUpload() *cobra.Command {
	var name string
	cmd := onNotes("upload FILE", "Turn a text or Markdown file into notes, in place of any earlier file of its name",
		func(s *session, endpointID, groupID string, args []string) error {
			if args[0] == "-" && name == "" {
				return unnamedFile.New()
			}
			content, err := s.readFile(args[0])
			if err != nil {
				return err
			}
			done, err := s.notes().UploadNotes(s.ctx, &v1.UploadNotesRequest{EndpointId: endpointID, GroupId: groupID, File: cmp.Or(name, filepath.Base(args[0])), Content: content})
			return s.show(done, err, line("Notes added: %d. Replaced: %d.", done.GetNoteCount(), done.GetReplacedCount()))
		})
	cmd.Flags().StringVar(&name, "name", "", "the name to store the file under (default its own)")
	cmd.Example = "  queqiao note upload manual.md --group bears"
	return cmd
}

func noteDelete() *cobra.Command {
	request := &v1.DeleteNotesRequest{}
	cmd := onNotes("delete [ID]", "Delete a note, or many", func(s *session, endpointID, groupID string, args []string) error {
		request.EndpointId, request.GroupId, request.NoteId = endpointID, groupID, strings.Join(args, "")
		done, err := s.notes().DeleteNotes(s.ctx, request)
		return s.show(done, err, line("Notes deleted: %d.", done.GetDeletedCount()))
	})
	cmd.Flags().StringVar(&request.File, "file", "", "all notes of the uploaded file with this `name`")
	cmd.Flags().StringVar(&request.Device, "device", "", "all that the device with this `serial` number remembered")
	cmd.Flags().BoolVar(&request.All, "all", false, "all notes")
	return cmd
}
