package httprequest_test

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/httprequest"
)

func server(contentType string, tools ...*v1.HttpTool) *v1.Server {
	return &v1.Server{Headers: map[string]string{"Content-Type": contentType}, HttpTools: &v1.HttpToolsSource{Tools: tools}}
}

func TestAFaultIsRefusedAtItsField(t *testing.T) {
	for _, c := range []struct {
		tool                     *v1.HttpTool
		contentType, field, want string
	}{
		{tool: &v1.HttpTool{}, field: "name", want: "It needs a name"},
		{tool: &v1.HttpTool{Name: "sound"}, field: "name", want: "the same name"},
		{tool: &v1.HttpTool{Name: "t", Method: "CONNECT"}, field: "method", want: `Tool "t": Its method`},
		{tool: &v1.HttpTool{Name: "t", Path: "https://other.test/x"}, field: "path", want: "Its path must follow"},
		{tool: &v1.HttpTool{Name: "t", Path: "/lamps/{room"}, field: "path", want: "Its path must follow"},
		{tool: &v1.HttpTool{Name: "t", Path: "/x?{a}=1"}, field: "path", want: "no argument in a query's"},
		{tool: &v1.HttpTool{Name: "t", Path: "/{b}", InputSchema: `{"properties":{"a":{}}}`}, field: "path", want: "uses {b}, which its input"},
		{tool: &v1.HttpTool{Name: "t", Body: `{"a": {a}}`}, field: "body", want: "Put each argument in"},
		{tool: &v1.HttpTool{Name: "t", Body: strings.Repeat("[", 33) + strings.Repeat("]", 33)}, field: "body", want: "nested at most"},
		{tool: &v1.HttpTool{Name: "t", Body: "a={a}"}, field: "body", want: "To send a form"},
		{tool: &v1.HttpTool{Name: "t", Body: `["{a}"]`}, contentType: httprequest.FormType, field: "body", want: "must be fields"},
		{tool: &v1.HttpTool{Name: "t", Body: "a=1&{b}=2"}, contentType: httprequest.MultipartType, field: "body", want: "must be fields"},
		{tool: &v1.HttpTool{Name: "t", InputSchema: "[]"}, field: "input_schema", want: "must be a JSON object"},
		{tool: &v1.HttpTool{Name: "t", Body: `["{title}"]`, InputSchema: `{"properties":{"name":{}}}`}, field: "input_schema", want: "nor its body uses {name}"},
		{tool: &v1.HttpTool{Name: "t", SuccessPath: "code != 1"}, field: "success_path", want: "Its success path"},
		{tool: &v1.HttpTool{Name: "t", ResultPath: "daily[*.x"}, field: "result_path", want: "is not a JSONPath"},
		{tool: &v1.HttpTool{Name: "t", ErrorPath: "errors[0"}, field: "error_path", want: "is not a JSONPath"},
	} {
		err := httprequest.Check(server(c.contentType, &v1.HttpTool{Name: "sound"}, c.tool), nil)
		why := cause.Of(err)
		if status.Code(err) != codes.InvalidArgument || why.GetField() != "http_tools.tools[1]."+c.field || !strings.Contains(why.GetMessage(), c.want) {
			t.Errorf("%v gave %v, want %q on %s", c.tool, why, c.want, c.field)
		}
	}
}

func TestOnlyAFaultThatIsAlreadyStoredIsPassedOver(t *testing.T) {
	faulty, list := &v1.HttpTool{Name: "faulty", Method: "GOT"}, &v1.HttpTool{Name: "list", Body: "[]"}
	stored := server("", faulty, list)
	for want, edited := range map[string]*v1.Server{
		"":                           server("", &v1.HttpTool{Name: "new"}, faulty),
		"http_tools.tools[0].method": server("", &v1.HttpTool{Name: "faulty", Method: "GUT"}),
		"http_tools.tools[1].body":   server(httprequest.FormType, faulty, list),
	} {
		if err := httprequest.Check(edited, stored); cause.Of(err).GetField() != want {
			t.Errorf("%v gave %v, want a fault on %q", edited, err, want)
		}
	}
}
