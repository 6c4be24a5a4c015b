package cli

import (
	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func templateCommand() *cobra.Command {
	return group("template", tr("Add ready-made servers", "用模板添加现成的服务"), templateList(), templateUse())
}

func templateList() *cobra.Command {
	return command("list", tr("List the templates and what each asks for", "列出模板及各自需要填写的字段"), func(s *session, _ []string) error {
		list, err := v1.NewTemplateServiceClient(s.conn).ListTemplates(s.ctx, &v1.ListTemplatesRequest{})
		var views []view
		for _, template := range list.GetTemplates() {
			views = append(views, line("%s: %s", template.GetId(), cause.Translate(template.GetDescription(), template.GetDescriptionZh())))
			for _, field := range template.GetFields() {
				note := when(field.GetDefaultValue() != "", defaultNote(field.GetDefaultValue())) + when(!field.GetRequired(), tr(" (optional)", "（可选）"))
				views = append(views, block("    "+oneLine(field.GetKey()+note+": "+cause.Translate(field.GetHelp(), field.GetHelpZh()))))
			}
		}
		return s.show(list, err, views...)
	})
}

func templateUse() *cobra.Command {
	request := &v1.UseTemplateRequest{}
	cmd := command("use TEMPLATE [FIELD=VALUE...]", tr("Add a server from a template", "用模板添加服务"), func(s *session, args []string) (err error) {
		request.TemplateId = args[0]
		if request.Values, err = s.pairs("field", args[1:], "="); err != nil {
			return err
		}
		return s.showDiscovered(v1.NewTemplateServiceClient(s.conn).UseTemplate(s.ctx, request))
	})
	cmd.Long = cmd.Short + tr(".\n\nAs a value, - reads standard input, and @FILE a file.", "。\n\n字段的值写 - 则从标准输入读取，写 @文件 则从文件读取。")
	cmd.Example = "  queqiao template use home-assistant url=http://192.168.1.10:8123 token=@token.txt"
	cmd.Flags().StringVar(&request.Name, "name", "", tr("the server's name (default the template's)", "服务的名称（默认沿用模板的）"))
	return cmd
}
