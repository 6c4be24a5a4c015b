package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var notPinned = failure("not_found", "%q is not pinned.", "%q 没有被固定。")

type shapeFlags struct {
	name, description string
	pin, unpin        []string
	keep              []string
	say               string
	favorite, reset   bool
	confirm           *bool
}

func bindingShape() *cobra.Command {
	var flags shapeFlags
	cmd := command("shape SERVER ENDPOINT TOOL", "Rename, describe, pin or guard one tool of a binding, or shorten its results", func(s *session, args []string) error {
		return onBinding(func(s *session, binding *v1.Binding) error { return flags.apply(s, binding, args[2]) })(s, args)
	})
	cmd.Example = "  queqiao binding shape memory kitchen remember --pin user=kitchen --pin limit:=10 --confirm\n" +
		"  queqiao binding shape weather kitchen forecast --keep '$.daily[:3].textDay' --say '{args.city}: {$.daily[0].textDay}'"
	flags.declare(cmd, "shapes")
	return cmd
}

// declare is for an update whose mask has the shapes at path.
func (flags *shapeFlags) declare(cmd *cobra.Command, path string) {
	f := fields{cmd.Flags()}
	f.text(&flags.name, "name", path, "offer the tool under this name")
	f.text(&flags.description, "description", path, "describe the tool in these words")
	f.repeated(&flags.pin, "pin", path, "fix an argument, as NAME=TEXT or NAME:=JSON")
	f.list(&flags.unpin, "unpin", path, "let the model give these arguments again")
	f.confirm(&flags.confirm, path, "ask first", "the binding")
	f.flag(&flags.favorite, "favorite", path, "keep it listed when the endpoint offers search")
	f.repeated(&flags.keep, "keep", path, `keep only what this JSONPath selects of a result, or with "" all`)
	f.text(&flags.say, "say", path, "answer with this sentence, in which {$.field} and {args.name} are filled in")
	f.flag(&flags.reset, "reset", path, "start from the tool as its server gives it")
}

// apply sends the binding back with its version, so an edit made meanwhile is not overwritten.
func (flags *shapeFlags) apply(s *session, binding *v1.Binding, tool string) error {
	mask, err := s.mask()
	if err != nil {
		return err
	}
	if err := flags.reshape(s, binding, tool); err != nil {
		return err
	}
	return s.showBinding(s.bindings().UpdateBinding(s.ctx, &v1.UpdateBindingRequest{Binding: binding, UpdateMask: mask}))
}

// reshape lays the flags over the shape of one of a binding's tools.
func (flags *shapeFlags) reshape(s *session, binding *v1.Binding, tool string) error {
	pins, err := namedValues(flags.pin)
	if err != nil {
		return err
	}
	tools, err := s.checkTools(binding, []string{tool})
	if err != nil {
		return err
	}
	s.warnOfUndeclared(tools[tool], slices.Sorted(maps.Keys(pins)))
	shape := &v1.ToolShape{Pinned: map[string]string{}}
	if !flags.reset {
		proto.Merge(shape, binding.GetShapes()[tool])
	}
	if s.given("name") {
		shape.Name = flags.name
	}
	if s.given("description") {
		shape.Description = flags.description
	}
	if s.given("confirm") {
		shape.Confirm = flags.confirm
	}
	if s.given("favorite") {
		shape.Favorite = flags.favorite
	}
	if s.given("keep") {
		shape.Keep = slices.DeleteFunc(flags.keep, func(path string) bool { return path == "" })
	}
	if s.given("say") {
		shape.Say = flags.say
	}
	for _, name := range flags.unpin {
		if _, pinned := shape.Pinned[name]; !pinned {
			return notPinned.New(name)
		}
		delete(shape.Pinned, name)
	}
	for name, value := range pins {
		shape.Pinned[name] = string(value)
	}
	proto.Merge(binding, &v1.Binding{Shapes: map[string]*v1.ToolShape{tool: shape}})
	if proto.Size(shape) == 0 {
		delete(binding.Shapes, tool)
	}
	return nil
}
