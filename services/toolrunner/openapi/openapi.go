// Package openapi is the source whose tools are the operations of a Swagger 2 or OpenAPI 3 document.
package openapi

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/netguard"
	"queqiao/pkg/openapi/document"
	"queqiao/pkg/text"
	"queqiao/services/toolrunner/httpcall"
	"queqiao/services/toolrunner/source"
)

// Discovery runs on one toolrunner, so the others learn of a changed document by fetching it again.
const (
	// maxAge is when a call sets off a fetch in the background.
	maxAge = 5 * time.Minute
	// recheckAge is when a call that the document does not fit is worth a fetch first.
	recheckAge = 2 * time.Second
	// refreshTimeout is ample for the largest document.
	refreshTimeout = time.Minute
)

var (
	fetchFailed = fault("fetch_failed",
		"The OpenAPI document could not be fetched (HTTP %d). Check its URL.", "无法获取 OpenAPI 文档（HTTP %d），请检查其地址。")
	badURL = fault("bad_url", "The URL is not valid.", "地址无效。")
)

func fault(code, en, zh string) *cause.Kind {
	return &cause.Kind{Code: "openapi_" + code, EN: en, ZH: zh}
}

// A Source sends each call as the request that the document describes.
type Source struct {
	server *v1.Server
	client *source.Client

	current atomic.Pointer[catalog]
	tried   atomic.Pointer[time.Time] // when the last load ended, well or not
	loading chan struct{}             // held by the one load that runs

	background context.Context
	stop       context.CancelFunc
}

// New returns the source of server's operations. It reads the document on first use.
func New(server *v1.Server, client *source.Client) *Source {
	s := &Source{server: server, client: client, loading: make(chan struct{}, 1)}
	s.tried.Store(new(time.Time))
	s.background, s.stop = context.WithCancel(context.Background())
	return s
}

// ListTools implements source.Source.
func (s *Source) ListTools(ctx context.Context, caller source.Caller) ([]*v1.Tool, error) {
	return s.load(ctx, caller, func() bool { return true })
}

// Call implements source.Source.
func (s *Source) Call(ctx context.Context, call source.Request) ([]byte, error) {
	name, arguments := httprequest.ParseCall(call.Params)
	needsLoad := func() bool {
		c := s.current.Load()
		return c == nil || !c.fits(name, arguments) && s.olderThan(recheckAge)
	}
	if needsLoad() {
		if _, err := s.load(ctx, call.Caller, needsLoad); err != nil && s.current.Load() == nil {
			return nil, err
		}
	} else if s.olderThan(maxAge) {
		s.refresh()
	}
	c := s.current.Load()
	op := c.operations[name]
	if op == nil {
		return nil, source.UnknownTool.New(name)
	}
	req, err := op.request(ctx, arguments)
	if err != nil {
		return nil, err
	}
	s.client.Masker.AddURL(op.base.String())
	reply, err := httpcall.Send(c.clients[op.key].For(call.Caller), req)
	if err != nil {
		return nil, err
	}
	if !reply.OK() {
		return reply.Failure(nil, s.client.Masker), nil
	}
	return reply.Result(), nil
}

// Prepare implements source.Preparer.
func (s *Source) Prepare() {
	c := s.current.Load()
	if c == nil {
		s.refresh()
		s.client.ExpectCalls()
		return
	}
	for _, client := range c.clients { // these also know where an uploaded document puts the API
		client.ExpectCalls()
	}
}

// Close ends any fetch in the background, and waits for it.
func (s *Source) Close() {
	s.stop()
	s.loading <- struct{}{}
}

// olderThan is never true of an uploaded document, which changes only with the server's settings.
func (s *Source) olderThan(age time.Duration) bool {
	return s.server.GetOpenapi().GetDocument() == "" && time.Since(*s.tried.Load()) > age
}

// load waits its turn, then reads the document if that is still needed.
func (s *Source) load(ctx context.Context, caller source.Caller, needed func() bool) ([]*v1.Tool, error) {
	select {
	case s.loading <- struct{}{}:
		defer func() { <-s.loading }()
	case <-ctx.Done():
		return nil, netguard.TimedOut.New()
	}
	if !needed() {
		return nil, nil
	}
	return s.replace(ctx, caller)
}

// refresh keeps the fetch off the call path. When it fails, the last good document stays in use.
func (s *Source) refresh() {
	select {
	case s.loading <- struct{}{}:
	default:
		return
	}
	go func() {
		defer func() { <-s.loading }()
		caller := source.Caller{Memory: s.client.NewHold()}
		defer caller.Memory.Close()
		ctx, cancel := context.WithTimeout(s.background, refreshTimeout)
		defer cancel()
		_, _ = s.replace(ctx, caller) // discovery reports what is wrong
	}()
}

func (s *Source) replace(ctx context.Context, caller source.Caller) ([]*v1.Tool, error) {
	defer func() { s.tried.Store(new(time.Now())) }()
	fetch := func(address *url.URL) ([]byte, *url.URL, error) { return s.fetch(ctx, caller, address) }
	data, address := []byte(s.server.GetOpenapi().GetDocument()), (*url.URL)(nil)
	if len(data) == 0 {
		configured, err := url.Parse(s.server.GetUrl())
		if err != nil {
			return nil, badURL.New()
		}
		if data, address, err = fetch(configured); err != nil {
			return nil, err
		}
	}
	release, err := s.client.WaitToParse(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	documents, err := document.Read(data, address, fetch)
	if err != nil {
		return nil, err
	}
	c, tools, err := readCatalog(s.server, s.client, documents, address)
	if err == nil {
		s.current.Store(c)
	}
	return tools, err
}

// fetch returns errors without the mark of source.Unsure, since reading a document runs no tool.
func (s *Source) fetch(ctx context.Context, caller source.Caller, address *url.URL) ([]byte, *url.URL, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, nil, badURL.New()
	}
	req.Header.Set("Accept", "application/json, application/yaml, */*;q=0.5")
	resp, err := s.client.For(caller).Do(req)
	if err != nil {
		return nil, nil, netguard.Explain(err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		if refusal := s.client.Refusal(resp); refusal != nil {
			return nil, nil, refusal
		}
		return nil, nil, fetchFailed.New(resp.StatusCode)
	}
	data, err := source.ReadBody(resp, document.MaxBytes)
	switch {
	case source.TooLarge.Is(err):
		return nil, nil, document.TooLarge.New(document.MaxBytes >> 20)
	case err != nil:
		return nil, nil, netguard.Explain(err)
	}
	// Without a charset it is read as an uploaded file is, and refused if it is damaged.
	if contentType := resp.Header.Get("Content-Type"); strings.Contains(strings.ToLower(contentType), "charset") {
		data = text.Decode(data, contentType)
	}
	return data, resp.Request.URL, nil
}
