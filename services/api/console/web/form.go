package web

import (
	"errors"
	"io"
	"math"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/pkg/cause"
	"queqiao/pkg/humanjson"
	"queqiao/pkg/upload"
)

// maxFormBytes holds an uploaded API document, and stays under the registry's message limit.
const maxFormBytes = 32 << 20

var (
	// NoEndpoint refuses a form that acts on the ticked endpoints, when there is none.
	NoEndpoint = &cause.Kind{
		Code: "form_no_endpoint", Status: codes.InvalidArgument,
		EN: "Tick at least one endpoint.",
		ZH: "请至少勾选一个接入点。",
	}
	formTooLarge = &cause.Kind{
		Code: "form_too_large", Status: codes.InvalidArgument,
		EN: "The form is larger than the %d KiB allowed.",
		ZH: "表单超过了 %d KiB 的上限。",
	}
	formUnreadable = &cause.Kind{
		Code: "form_unreadable", Status: codes.InvalidArgument,
		EN: "The form could not be read. Reload the page and try again.",
		ZH: "无法读取表单，请刷新页面后重试。",
	}
	badNumber = &cause.Kind{
		Code: "form_bad_number", Status: codes.InvalidArgument,
		EN: "Enter a whole number from 0 to 2,147,483,647.",
		ZH: "请输入 0 到 2,147,483,647 之间的整数。",
	}
	badSeconds = &cause.Kind{
		Code: "form_bad_seconds", Status: codes.InvalidArgument,
		EN: "Enter a number of seconds, such as 30.",
		ZH: "请输入秒数，例如 30。",
	}
	repeatedName = &cause.Kind{
		Code: "form_name_repeated", Status: codes.InvalidArgument,
		EN: "Two rows have this name. Remove or rename one.",
		ZH: "有两行使用了这个名称，请删除或修改其中一行。",
	}
	emptyFile = &cause.Kind{
		Code: "form_file_empty", Status: codes.InvalidArgument,
		EN: "This file is empty.",
		ZH: "这个文件是空的。",
	}
)

// A Form reads posted fields. One that cannot be read gives its zero value, and Err tells why.
type Form struct {
	values url.Values
	files  map[string][]*multipart.FileHeader
	err    error
}

func (r *Request) readForm() error {
	if !r.Posted() {
		return nil
	}
	r.raw.Body = http.MaxBytesReader(r.Writer, r.raw.Body, maxFormBytes)
	err := r.raw.ParseForm()
	if err == nil {
		err = r.raw.ParseMultipartForm(maxFormBytes) // all in memory, so no secret reaches a temporary file
	}
	if refusal := upload.BodyOf(r.raw).Refusal(); refusal != nil {
		return refusal
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return formTooLarge.New(maxFormBytes >> 10)
	case err == nil:
		r.Form.files = r.raw.MultipartForm.File
	case !errors.Is(err, http.ErrNotMultipart):
		return formUnreadable.New()
	}
	r.Form.values = r.raw.PostForm
	return nil
}

// Err returns the first failure to read a field.
func (f *Form) Err() error { return f.err }

// Reject records that a field cannot be used.
func (f *Form) Reject(name string, why *cause.Error) {
	if f.err == nil {
		f.err = why.On(name)
	}
}

// Exact returns a field as typed, but for the line ends that browsers add.
func (f *Form) Exact(name string) string {
	return clean(strings.ReplaceAll(f.values.Get(name), "\r\n", "\n"))
}

// Text returns a field without the spaces that pasting leaves around it.
func (f *Form) Text(name string) string { return strings.TrimSpace(f.Exact(name)) }

// Bool reports whether a box was ticked.
func (f *Form) Bool(name string) bool { return f.values.Has(name) }

// List returns each value of a repeated field, as typed.
func (f *Form) List(name string) []string {
	var list []string
	for _, value := range f.values[name] {
		list = append(list, clean(value))
	}
	return list
}

// Rows splits repeated fields into one Form for each row. The first name is in every row.
func (f *Form) Rows(names ...string) []Form {
	rows := make([]Form, len(f.values[names[0]]))
	for i := range rows {
		rows[i].values = url.Values{}
		for _, name := range names {
			if column := f.values[name]; i < len(column) {
				rows[i].values.Set(name, column[i])
			}
		}
	}
	return rows
}

// Number returns a whole number, and 0 for an empty field.
func (f *Form) Number(name string) int32 {
	if f.Text(name) == "" {
		return 0
	}
	n, err := strconv.ParseUint(f.Text(name), 10, 31)
	if err != nil {
		f.Reject(name, badNumber.New())
		return 0
	}
	return int32(n)
}

// Confirm returns what ui.Confirm posted.
func (f *Form) Confirm() *bool {
	choice := f.Text("confirm")
	if choice == "" {
		return nil
	}
	return new(choice != "never")
}

// Version returns what ui.Version posted.
func (f *Form) Version() int64 { return int64(f.Number("version")) }

// RequiredVersion is Version, and rejects a form that has none, since 0 would skip the registry's check.
func (f *Form) RequiredVersion() int64 {
	if f.Version() == 0 {
		f.Reject("version", formUnreadable.New())
	}
	return f.Version()
}

// Seconds returns a duration, and nil for an empty field.
func (f *Form) Seconds(name string) *durationpb.Duration {
	if f.Text(name) == "" {
		return nil
	}
	seconds, err := strconv.ParseFloat(f.Text(name), 64)
	if inRange := seconds >= 0 && seconds <= math.MaxInt32; err != nil || !inRange {
		f.Reject(name, badSeconds.New())
		return nil
	}
	return durationpb.New(time.Duration(math.Round(seconds * float64(time.Second))))
}

// Bytes returns an uploaded file, and nil if there is none.
func (f *Form) Bytes(name string) []byte {
	if len(f.files[name]) == 0 {
		return nil
	}
	file, err := f.files[name][0].Open()
	var content []byte
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(file)
	}
	if err != nil {
		f.Reject(name, formUnreadable.New())
	}
	return content
}

// FileName returns the name of an uploaded file, and "" if there is none.
func (f *Form) FileName(name string) string {
	if len(f.files[name]) == 0 {
		return ""
	}
	return clean(f.files[name][0].Filename)
}

// File returns the text of an uploaded file, and "" if there is none.
func (f *Form) File(name string) string {
	if len(f.files[name]) == 0 {
		return ""
	}
	switch text, problem := humanjson.Decode(f.Bytes(name)); {
	case problem != nil:
		f.Reject(name, problem)
	case len(text) == 0: // which the registry would take for "unchanged"
		f.Reject(name, emptyFile.New())
	default:
		return string(text)
	}
	return ""
}
