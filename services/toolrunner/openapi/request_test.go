package openapi

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/httprequest"
)

const version3 = `
openapi: 3.0.3
paths:
  /shops/{shop}/items/{id}:
    parameters:
      - {name: shop, in: path, schema: {type: string}}
      - {name: tag, in: query, required: true}
    get:
      operationId: find
      parameters:
        - {name: tag, in: query, schema: {type: array}}
        - {name: ids, in: query, explode: false}
        - {name: pipes, in: query, style: pipeDelimited}
        - {name: filter, in: query, style: deepObject}
        - {name: json, in: query, content: {application/json: {}}}
        - {name: page, in: query, schema: {properties: {size: {type: integer}}}}
        - {name: extra, in: query, schema: {type: object}}
        - {name: id, in: query}
        - {name: key, in: query, required: true}
        - {name: X-Trace, in: header}
        - {name: authorization, in: header, required: true}
        - {name: X-Tenant, in: header, required: true}
        - {name: session, in: cookie}
    patch:
      operationId: edit
      parameters: [{name: tag, in: query}]
      requestBody:
        content:
          application/xml: {}
          application/merge-patch+json: {schema: {properties: {id: {}, note: {}, price: {}}}}
  /cars{m}/{l}:
    get: {operationId: styled, parameters: [{name: m, in: path, style: matrix}, {name: l, in: path, style: label, explode: true}]}
  /items:
    delete: {parameters: [{name: ids, in: query, required: true}]}
    put: {requestBody: {required: true, content: {application/json: {schema: {required: [note], properties: {note: {}}}}}}}
  /list: {post: {requestBody: {content: {'*/*': {schema: {type: array}}}}}}
  /text: {post: {requestBody: {content: {text/plain: {}}}}}
  /form:
    post: {requestBody: {content: {application/x-www-form-urlencoded: {schema: {properties: {a: {}, b: {}}}}}}}
    put: {requestBody: {content: {multipart/form-data: {schema: {properties: {a: {}, photo: {format: binary}}}}}}}
  /file: {post: {requestBody: {content: {application/octet-stream: {}}}}}
  /?Action=Reboot#v2: {post: {operationId: reboot}}
`

const version2 = `
swagger: 2.0
basePath: /v2
paths:
  /pets:
    get: {parameters: [{name: a, in: query, type: array}, {name: b, in: query, type: array, collectionFormat: multi}]}
    post: {parameters: [{name: pet, in: body, schema: {required: [name], properties: {name: {}}}}]}
    put: {parameters: [{name: name, in: formData, type: string}, {name: photo, in: formData, type: file}]}
`

func TestArgumentsGoWhereTheDocumentSays(t *testing.T) {
	t.Parallel()
	a := newAPI(t, version3)
	server := a.server()
	server.Openapi, server.Headers = &v1.OpenApiSource{BaseUrl: a.url + "?key=k"}, map[string]string{"x-tenant": "ours"}
	s := open(t, server)
	const item, at = `{"shop":"s","id":1`, "GET /shops/s/items/1?key=k"
	for _, c := range [][3]string{
		{"find", `{"shop":"a/b?c","id":9007199254740993,"tag":null}`, "GET /shops/a%2Fb%3Fc/items/9007199254740993?key=k"},
		{"find", item + `,"tag":["a&b","好"],"ids":[1,"2,3"],"pipes":[1,2]}`, at + "&tag=a%26b&tag=%E5%A5%BD&ids=1,2%2C3&pipes=1%7C2"},
		{"find", item + `,"filter":{"a":{"b":[true]}},"json":{"a": 1}}`, at + "&filter%5Ba%5D%5Bb%5D%5B0%5D=true&json=%7B%22a%22%3A1%7D"},
		{"find", item + `,"size":5,"extra":{"x":1},"query_id":2}`, at + "&size=5&x=1&id=2"},
		{"find", item + `,"X-Trace":"t","session":"a;b=c"}`, at + " [t] [session=a%3Bb%3Dc]"},
		{"find", item + `,"extra":{"TAG":"other"}}`, `refused: The value of "extra" cannot be sent`},
		{"find", item + `,"extra":{"key":"other"}}`, `refused: The value of "extra" cannot be sent`},
		{"find", item + `,"X-Trace":"a\r\nHost: b"}`, `refused: The value of "X-Trace" cannot be sent`},
		{"find", item + `,"authorization":"mine"}`, `refused: no argument "authorization"`},
		{"find", `{"shop":"..","id":1}`, `refused: The value of "shop" cannot be sent`},
		{"find", `{"shop":"s"}`, `refused: The argument "id" is required`},
		{"edit", item + `,"body_id":2,"note":null,"price":1.10}`, `PATCH /shops/s/items/1?key=k [application/merge-patch+json] {"id":2,"price":1.10}`},
		{"edit", item + `}`, `PATCH /shops/s/items/1?key=k [application/merge-patch+json] {}`},
		{"delete_items", `{"ids":null}`, `refused: The argument "ids" is required`},
		{"delete_items", `{"ids":[]}`, `refused: The argument "ids" is required`},
		{"put_items", `{"note":null}`, `PUT /items?key=k [application/json] {"note":null}`},
		{"styled", `{"m":[1,"a;b"],"l":["x","y"]}`, "GET /cars;m=1,a%3Bb/.x.y?key=k"},
		{"styled", `{"m":1,"l":["","/x"]}`, `refused: The value of "l" cannot be sent`},
		{"post_list", `{"body":[1,"a"]}`, `POST /list?key=k [application/json] [1,"a"]`},
		{"post_text", `{"body":"a \"b\""}`, `POST /text?key=k [text/plain] a "b"`},
		{"post_form", `{"a":"1&b=2","b":[3,4]}`, "POST /form?key=k [application/x-www-form-urlencoded] map[a:[1&b=2] b:[3 4]]"},
		{"put_form", `{"a":"好"}`, "PUT /form?key=k [multipart/form-data] map[a:[好]]"},
		{"post_file", `{}`, "refused: It takes a file"},
		{"reboot", `{}`, "POST /?key=k&Action=Reboot"},
		{"gone", `{}`, `refused: no longer has a tool named "gone"`},
	} {
		expect(t, call(t, s, c[0], c[1]), c[2])
	}
}

func TestSwagger2(t *testing.T) {
	t.Parallel()
	s := open(t, newAPI(t, version2).server())
	expect(t, call(t, s, "get_pets", `{"a":[1,2],"b":[1,2]}`), "GET /v2/pets?a=1,2&b=1&b=2")
	expect(t, call(t, s, "post_pets", `{"name":"旺财"}`), `POST /v2/pets [application/json] {"name":"旺财"}`)
	expect(t, call(t, s, "put_pets", `{"name":"x"}`), "PUT /v2/pets [application/x-www-form-urlencoded] map[name:[x]]")
}

func TestAKeyInTheDocumentIsSentButNotShown(t *testing.T) {
	t.Parallel()
	s := open(t, newAPI(t, `
openapi: 3.0.3
paths:
  /pets:
    get:
      parameters:
        - {name: api_key, in: query, required: true, schema: {type: string, default: sk-0123456789abcdef}}
        - {name: sortKey, in: query, schema: {type: string, default: name}}
`).server())
	if schema := list(t, s)[0].GetInputSchema(); strings.Contains(schema, "sk-") || !strings.Contains(schema, "sortKey") {
		t.Errorf("the schema is %s", schema)
	}
	expect(t, call(t, s, "get_pets", `{"sortKey":"age"}`), "GET /pets?api_key=sk-0123456789abcdef&sortKey=age")
	expect(t, call(t, s, "get_pets", `{"api_key":"pinned"}`), "GET /pets?api_key=pinned")
}

// oneCall calls the one operation of a document, which is at path.
func oneCall(t *testing.T, path, operation, arguments string) string {
	t.Helper()
	return call(t, open(t, newAPI(t, "openapi: 3.1.0\npaths: {'"+path+"': {post: {operationId: it, "+operation+"}}}").server()), "it", arguments)
}

func TestStylesInEveryPlace(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ parameter, list, object string }{
		{"in: path", "/x/a,b", "/x/R,1,G,2"},
		{"in: path, explode: true", "/x/a,b", "/x/R=1,G=2"},
		{"in: path, style: label", "/x/.a,b", "/x/.R,1,G,2"},
		{"in: path, style: label, explode: true", "/x/.a.b", "/x/.R=1.G=2"},
		{"in: path, style: matrix", "/x/;X-Trace=a,b", "/x/;X-Trace=R,1,G,2"},
		{"in: path, style: matrix, explode: true", "/x/;X-Trace=a;X-Trace=b", "/x/;R=1;G=2"},
		{"in: path, collectionFormat: pipes", "/x/a%7Cb", "/x/R%7C1%7CG%7C2"},
		{"in: path, content: {application/json: {}}", "/x/%5B%22a%22%2C%22b%22%5D", "/x/%7B%22R%22%3A1%2C%22G%22%3A2%7D"},
		{"in: query", "/x?X-Trace=a&X-Trace=b", "/x?R=1&G=2"},
		{"in: query, explode: false", "/x?X-Trace=a,b", "/x?X-Trace=R,1,G,2"},
		{"in: query, style: spaceDelimited", "/x?X-Trace=a%20b", "/x?X-Trace=R%201%20G%202"},
		{"in: header", "/x [a,b]", "/x [R,1,G,2]"},
		{"in: header, explode: true", "/x [a,b]", "/x [R=1,G=2]"},
		{"in: header, content: {application/json: {}}", `/x [["a","b"]]`, `/x [{"R":1,"G":2}]`},
		{"in: cookie", "/x [X-Trace=a; X-Trace=b]", "/x [R=1; G=2]"},
		{"in: cookie, explode: false", "/x [X-Trace=a,b]", "/x [X-Trace=R,1,G,2]"},
	} {
		path, operation := "/x", "parameters: [{name: X-Trace, "+c.parameter+"}]"
		if strings.HasPrefix(c.parameter, "in: path") {
			path = "/x/{X-Trace}"
		}
		expect(t, oneCall(t, path, operation, `{"X-Trace":["a","b"]}`), "POST "+c.list)
		expect(t, oneCall(t, path, operation, `{"X-Trace":{"R":1,"G":2}}`), "POST "+c.object)
	}
	for _, style := range []string{"simple", "label", "matrix"} {
		for _, value := range []string{`{}`, `{"a":null}`, `{"a":"/../b"}`} {
			expect(t, oneCall(t, "/x/{a}", "parameters: [{name: a, in: path, explode: true, style: "+style+"}]", `{"a":`+value+`}`), `refused: "a"`)
		}
	}
	const cookies = "parameters: [{name: user, in: cookie}, {name: more, in: cookie}]"
	expect(t, oneCall(t, "/x", cookies, `{"more":{"a; user":"b; c"}}`), "POST /x [a%3B%20user=b%3B%20c]")
	expect(t, oneCall(t, "/x", cookies, `{"more":{"User":"b"}}`), `refused: The value of "more" cannot be sent`)
}

func TestNestedMembersOfAQueryKeepTheirPrefix(t *testing.T) {
	t.Parallel()
	const query = `parameters: [{name: q, in: query, schema: {properties: {addr: {}, tags: {}, city: {}}, additionalProperties: true}},
  {name: free, in: query}, {name: addr.owner, in: query}, {name: addr_zip, in: query}]`
	for arguments, want := range map[string]string{
		`{"addr":{"city":"a","zip":1,"geo":{"at":[1,2]},"no":null},"city":"b"}`: "POST /x?addr.city=a&addr.zip=1&addr.geo.at=1&addr.geo.at=2&city=b",
		`{"tags":[{"name":"a"},{"name":"b"}]}`:                                  "POST /x?tags%5B0%5D.name=a&tags%5B1%5D.name=b",
		`{"free":{"home":{"city":"a"}},"other":{"b":1}}`:                        "POST /x?home.city=a&other.b=1",
		`{"addr":{"Owner":"a"}}`:                                                `refused: The value of "addr" cannot be sent`,
		`{"free":{"addr":{"city":"a"}}}`:                                        `refused: The value of "free" cannot be sent`,
	} {
		expect(t, oneCall(t, "/x", query, arguments), want)
	}
}

func TestBodies(t *testing.T) {
	t.Parallel()
	const (
		needsA     = "content: {application/json: {schema: {required: [a], properties: {a: {}, b: {}}}}}"
		needsNone  = "content: {application/json: {schema: {properties: {a: {}}}}}"
		takesMore  = "content: {application/json: {schema: {properties: {userId: {}}, additionalProperties: true}}}"
		form       = "content: {application/x-www-form-urlencoded: {schema: {properties: {a: {}, b: {}}, additionalProperties: {}}, encoding: {b: {style: form}}}}"
		steps      = "application/json-patch+json: {schema: {type: array}}"
		json, none = "POST /x [application/json] ", "POST /x"
	)
	for _, c := range []struct{ body, arguments, want string }{
		{needsA, `{}`, none},
		{needsA, `{"a":null}`, none},
		{needsA, `{"a":1}`, json + `{"a":1}`},
		{needsA, `{"b":1}`, `refused: The argument "a" is required`},
		{needsA + ", required: true", `{}`, `refused: The argument "a" is required`},
		{needsNone + ", required: false", `{}`, none},
		{needsNone, `{}`, json + `{}`},
		{needsNone, `{"c":1}`, `refused: no argument "c"`},
		{"content: {application/x-www-form-urlencoded: {}}", `{}`, none},
		{takesMore, `{"z":[1],"userId":2,"y":{"a":null},"x":null}`, json + `{"userId":2,"y":{"a":null},"z":[1]}`},
		{takesMore + ", required: false", `{"z":1}`, json + `{"z":1}`},
		{takesMore, `{"user_id":3}`, `refused: The value of "user_id" cannot be sent`},
		{form, `{"a":{"x":1},"b":{"y":{"z":2}},"c":[3,4]}`, `POST /x [application/x-www-form-urlencoded] map[a:[{"x":1}] c:[3 4] y.z:[2]]`},
		{"content: {" + steps + ", application/merge-patch+json: {schema: {properties: {a: {}}}}}", `{"a":1}`, `POST /x [application/merge-patch+json] {"a":1}`},
		{"content: {application/merge-patch+json: {schema: {type: array}}, " + steps + "}", `{"body":[]}`, `POST /x [application/json-patch+json] []`},
	} {
		expect(t, oneCall(t, "/x", "requestBody: {"+c.body+"}", c.arguments), c.want)
	}
	for body, want := range map[string]string{
		needsA:    `{"type":"object","properties":{"a":{"description":"Required, unless the whole request body is left out."},"b":{}}}`,
		takesMore: `{"type":"object","properties":{"userId":{}},"additionalProperties":true}`,
	} {
		expect(t, list(t, uploaded("openapi: 3.1.0\npaths: {/x: {post: {requestBody: {"+body+"}}}}"))[0].GetInputSchema(), want)
	}
}

func TestJSONInAMultipartBodyIsOnePart(t *testing.T) {
	s := uploaded(`
openapi: 3.0.3
paths:
  /x:
    post:
      requestBody:
        content:
          multipart/form-data:
            schema: {properties: {pet: {}, toys: {}, ids: {}, tags: {}}}
            encoding: {ids: {contentType: application/json}}`)
	list(t, s)
	_, arguments := httprequest.ParseCall([]byte(`{"arguments":{"pet":{"a":1,"b":{"c":2}},"toys":[{},{}],"ids":[1,2],"tags":["a","b"]}}`))
	req, err := s.current.Load().operations["post_x"].request(t.Context(), arguments)
	if err != nil {
		t.Fatal(err)
	}
	parts, err := req.MultipartReader()
	if err != nil {
		t.Fatal(err)
	}
	var got string
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		value, _ := io.ReadAll(part)
		got += fmt.Sprintf("%s(%s)%s ", part.FormName(), part.Header.Get("Content-Type"), value)
	}
	expect(t, got, `pet(application/json){"a":1,"b":{"c":2}} toys(application/json)[{},{}] ids(application/json)[1,2] tags()a tags()b `)
}

func TestATitleAndAnExampleStandInForADescription(t *testing.T) {
	schema := list(t, uploaded(`
openapi: 3.1.0
paths:
  /x:
    get:
      parameters:
        - {name: a, in: query, description: Own., example: 1, schema: {title: Other}}
        - {name: rq, in: query, example: 2024-05-01, schema: {title: 日期, example: other}}
        - {name: user_id, in: query, schema: {title: User Id, example: string}}
        - {name: day, in: query, description: day, examples: {first: {value: [1, 2]}}}
        - {name: pet, in: header, schema: {title: PetDto, properties: {}, example: {password: SECRET}}}
        - {name: token, in: query, example: SECRET}
        - {name: b, in: query, schema: {type: array, items: {examples: [x]}}}
`))[0].GetInputSchema()
	expect(t, gjson.Get(schema, "properties").Raw, `{"a":{"description":"Own."},"rq":{"description":"日期. Example: 2024-05-01"},"user_id":{},`+
		`"day":{"description":"Example: [1,2]"},"pet":{"type":"object"},"token":{},"b":{"type":"array","items":{"description":"Example: x"}}}`)
}
