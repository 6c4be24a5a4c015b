package endpoints

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

func showSchedules(ctx context.Context, r *web.Request) error {
	endpoint, err := load(ctx, r)
	if err != nil {
		return err
	}
	list, err := r.API.Schedules.ListSchedules(ctx, &v1.ListSchedulesRequest{EndpointId: endpoint.GetId(), PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	preview, err := r.API.Endpoints.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: endpoint.GetId()})
	if err != nil {
		return err
	}
	var tools []ui.Option
	for _, tool := range preview.GetTools() {
		if tool.GetServerId() != "" {
			tools = append(tools, ui.Option{Value: tool.GetName(), Label: tool.GetName()})
		}
	}
	var whyNot string
	if endpoint.GetStatus().GetState() == v1.EndpointState_ENDPOINT_STATE_DISABLED {
		whyNot = tr.T(ctx, "The endpoint is disabled, so none of its schedules runs.", "接入点已停用，它的定时任务都不会执行。")
	} else if len(tools) == 0 {
		whyNot = tr.T(ctx, "The endpoint has no tool to schedule yet.", "此接入点还没有可定时执行的工具。")
	}
	return r.Page(ctx, frame(ctx, endpoint), schedulesPage(endpoint, list, tools, whyNot))
}

func createSchedule(ctx context.Context, r *web.Request) error {
	request := &v1.CreateScheduleRequest{
		EndpointId: r.ID(), Tool: r.Form.Text("tool"), ArgumentsJson: r.Form.Text("arguments_json"),
		At: r.Form.Text("at"), Repeat: v1.Repeat(r.Form.Number("repeat")),
	}
	if err := r.Form.Err(); err != nil {
		return err
	}
	schedule, err := r.API.Schedules.CreateSchedule(ctx, request)
	if err != nil {
		return err
	}
	return r.Done(ui.SchedulesPath(schedule.GetEndpointId()), tr.T(ctx, "The call is scheduled.", "已设定定时任务。"))
}

func deleteSchedule(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Schedules.DeleteSchedule(ctx, &v1.DeleteScheduleRequest{Id: r.Path("schedule")}); err != nil {
		return err
	}
	return r.Done(ui.SchedulesPath(r.ID()), tr.T(ctx, "Schedule deleted.", "定时任务已删除。"))
}
