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
	cmd := command("shape SERVER ENDPOINT TOOL", tr("Rename, describe, pin or guard one tool of a binding, or shorten its results",
		"调整绑定中的一个工具：改名、改描述、固定参数、先确认或精简结果"), func(s *session, args []string) error {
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
	f.text(&flags.name, "name", path, tr("offer the tool under this name", "以这个名称提供该工具"))
	f.text(&flags.description, "description", path, tr("describe the tool in these words", "用这段话描述该工具"))
	f.repeated(&flags.pin, "pin", path, tr("fix an argument, as NAME=TEXT or NAME:=JSON", "固定一个参数，写成 名称=文本 或 名称:=JSON"))
	f.list(&flags.unpin, "unpin", path, tr("let the model give these arguments again", "取消固定，这些参数重新由模型填写"))
	f.confirm(&flags.confirm, path, tr("ask first", "执行前先确认"), tr("the binding", "绑定"))
	f.flag(&flags.favorite, "favorite", path, tr("keep it listed when the endpoint offers search", "设为常用：接入点开启工具搜索后仍然列出"))
	f.repeated(&flags.keep, "keep", path, tr(`keep only what this JSONPath selects of a result, or with "" all`, `只保留结果中这个 JSONPath 选中的部分；填 "" 则全部保留`))
	f.text(&flags.say, "say", path, tr("answer with this sentence, in which {$.field} and {args.name} are filled in",
		"用这句话作答，其中的 {$.字段} 和 {args.参数名} 会换成实际的值"))
	f.flag(&flags.reset, "reset", path, tr("start from the tool as its server gives it", "先清除已有的调整，恢复工具的原样"))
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
	if flags.reset { // rules have their own command
		shape.Allow = binding.GetShapes()[tool].GetAllow()
	} else {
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
