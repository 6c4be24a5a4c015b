package httprequest

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/textproto"
	"strings"
)

// The media types of bodies.
const (
	JSONType      = "application/json"
	FormType      = "application/x-www-form-urlencoded"
	MultipartType = "multipart/form-data"
)

// MediaType returns a content type in lower case and without its parameters, however malformed those are.
func MediaType(contentType string) string {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// A Field is one name of a query or a form, with its value.
type Field struct {
	Name string
	// Values are sent as one, with Separator between them.
	Values    []string
	Separator string
	// ContentType labels a part of a multipart form that is not plain text.
	ContentType string
}

// FormFields returns how a form holds a JSON value when nothing says otherwise: a field for each element
// of a plain list, and one field of JSON for anything that holds an object or another list.
func FormFields(name string, value []byte) []Field {
	if IsNested(value) {
		return []Field{{Name: name, Values: []string{Text(value)}, ContentType: JSONType}}
	}
	return Repeat(name, value)
}

// Repeat returns a field for each element of a list, or for any other value alone.
func Repeat(name string, value []byte) []Field {
	var fields []Field
	for _, text := range Texts(value) {
		fields = append(fields, Field{Name: name, Values: []string{text}})
	}
	return fields
}

// Value returns the field's encoded value. A comma between elements stays as it is, to tell it from one inside an element.
func (f Field) Value() string {
	separator := f.Separator
	if separator != "," {
		separator = Escape(separator)
	}
	values := make([]string, len(f.Values))
	for i, value := range f.Values {
		values[i] = Escape(value)
	}
	return strings.Join(values, separator)
}

// Pairs returns each field as NAME=VALUE, encoded for a query.
func Pairs(fields []Field) []string {
	pairs := make([]string, len(fields))
	for i, field := range fields {
		pairs[i] = Escape(field.Name) + "=" + field.Value()
	}
	return pairs
}

// Form encodes fields as the kind of form that contentType names, and returns the label that is true of it.
func Form(contentType string, fields []Field) (body io.Reader, label string) {
	if MediaType(contentType) == FormType {
		if label = FormType; strings.Contains(strings.ToLower(contentType), "charset") {
			label += "; charset=UTF-8"
		}
		return strings.NewReader(strings.Join(Pairs(fields), "&")), label
	}
	var encoded bytes.Buffer // which never fails
	form := multipart.NewWriter(&encoded)
	for _, field := range fields {
		header := textproto.MIMEHeader{"Content-Disposition": {`form-data; name="` + partName.Replace(field.Name) + `"`}}
		if field.ContentType != "" {
			header.Set("Content-Type", field.ContentType)
		}
		part, _ := form.CreatePart(header)
		_, _ = io.WriteString(part, strings.Join(field.Values, field.Separator))
	}
	_ = form.Close()
	return &encoded, form.FormDataContentType()
}

// partName keeps a name, which a model may have chosen, inside its quotes and its line.
var partName = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", "%0D", "\n", "%0A")
