package source

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/netguard"
	"queqiao/pkg/redact"
)

// maxBelievedBytes is the most memory that a Content-Length alone can claim.
const maxBelievedBytes = 128 << 10

// A Client makes one server's HTTP requests. It adds the server's headers and credentials for the
// configured origins only, also when it follows a redirect.
type Client struct {
	// Masker hides the server's settings in what it says. It learns each OAuth token that is sent.
	Masker *redact.Masker
	// Limits, if set, bound what the server's tenant holds.
	Limits *Limits

	caller    Caller
	spec      *clusterv1.Spec
	transport *Transport
	origins   []*url.URL
	header    http.Header // never changed
	keyQuery  url.Values  // an API key that goes in the query
	hasAuth   bool
	cookies   *cookies    // nil unless the client is one session's
	tokens    *tokenCache // nil unless the server uses OAuth
}

// NewClient returns a client for the origins of spec's URL and OpenAPI base URL.
// Only a server that uses OAuth needs tokens.
func NewClient(spec *clusterv1.Spec, transport *Transport, tokens clusterv1.TokenServiceClient) *Client {
	server := spec.GetServer()
	c := &Client{spec: spec, Masker: redact.ForOwner(server), transport: transport, header: staticHeader(spec)}
	if spec.GetSubscription() {
		c.Masker = redact.ForSubscriber(server)
	}
	c.hasAuth = server.GetAuth().GetMethod() != nil || c.header.Get("Authorization") != ""
	if auth := server.GetAuth(); auth.GetClientCredentials() != nil || auth.GetAuthorizationCode() != nil {
		c.tokens = newTokenCache(server.GetId(), tokens, c.Masker)
	}
	for _, configured := range []string{server.GetUrl(), server.GetOpenapi().GetBaseUrl()} {
		if origin, err := url.Parse(configured); err == nil && origin.Host != "" {
			c.origins = append(c.origins, origin)
		}
	}
	return c
}

// For returns a client whose requests are made for caller.
func (c *Client) For(caller Caller) *Client {
	if caller.EndpointID == c.caller.EndpointID && caller.Memory == c.caller.Memory && caller.IsCall == c.caller.IsCall {
		return c
	}
	own := *c
	own.caller = caller
	return &own
}

// WithOrigin returns a client that also sends credentials to origin.
// The owner must have chosen it, as in a document that they uploaded.
func (c *Client) WithOrigin(origin *url.URL) *Client {
	wider := *c
	wider.origins = append(slices.Clip(c.origins), origin)
	return &wider
}

// ExpectCalls keeps a connection to the server ready, for the length of a conversation. It sends no request, and does not block.
func (c *Client) ExpectCalls() {
	if len(c.origins) == 0 {
		return
	}
	// An API's base URL comes after its document's.
	p := c.transport.lockPool(c.originOf(c.origins[len(c.origins)-1]))
	defer p.mu.Unlock()
	p.expectCallsLocked(time.Now(), time.Now())
}

func (c *Client) originOf(u *url.URL) origin {
	key := origin{scheme: u.Scheme, host: u.Host, authority: c.spec.GetServer().GetCaCertificate()}
	key.configured = slices.ContainsFunc(c.origins, func(origin *url.URL) bool { return SameOrigin(origin, u) })
	if key.authority != "" {
		key.tenantID = c.spec.GetTenantId()
	}
	return key
}

// Do sends req, and returns its own response whatever the status, or the page that it led to. Its error
// is a cause, marked by Unsure if the request left. A body must be one that http.NewRequest can rewind.
// Do takes req over.
func (c *Client) Do(req *http.Request) (*http.Response, error) {
	propagation.TraceContext{}.Inject(req.Context(), propagation.HeaderCarrier(req.Header))
	var redirects redirects
	client := http.Client{Transport: (*authorizer)(c), CheckRedirect: redirects.check}
	resp, err := client.Do(req)
	if err != nil {
		if redirects.afterEffect || MayHaveRun(err) {
			return nil, Unsure(c.explain(err))
		}
		return nil, c.explain(err)
	}
	// This status is the next page's. Taken for the request's own, it would invite a repeat.
	if resp.Request.Method != req.Method && resp.StatusCode/100 != 2 {
		resp.Body.Close()
		return nil, Unsure(nextPageFailed.New(resp.StatusCode))
	}
	resp.Body = c.counted(resp.Body)
	return resp, nil
}

var (
	headersTooLarge = &cause.Kind{
		Code: "reply_headers_too_large",
		EN:   "The headers of the server's reply are larger than the limit of %d KiB.",
		ZH:   "服务返回的响应头超过 %d KiB 的上限。",
	}
	// unknownAuthority is netguard.BadCertificate with the remedy that a server has.
	unknownAuthority = &cause.Kind{
		Code: netguard.BadCertificate.Code,
		EN:   "The server's TLS certificate is not trusted. If it is self-signed or from a private authority, add that CA certificate to the server's settings.",
		ZH:   "该服务的 TLS 证书不受信任。如果它是自签名证书或由私有机构签发，请在服务设置中添加对应的 CA 证书。",
	}
)

func (c *Client) explain(err error) error {
	// Go does not export this error.
	if limit := c.transport.dialer.MaxResponseHeaderBytes; strings.HasSuffix(err.Error(), fmt.Sprintf("headers exceeded %d bytes; aborted", limit)) {
		return headersTooLarge.New(limit >> 10)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return unknownAuthority.New()
	}
	return netguard.Explain(err)
}

// ReadBody reads and closes a response's body. Its errors are marked by Unsure.
func ReadBody(resp *http.Response, limit int) ([]byte, error) {
	defer resp.Body.Close()
	if resp.ContentLength > int64(limit) {
		return nil, Unsure(TooLarge.New(limit >> 10))
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), maxBelievedBytes)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(resp.Body, int64(limit)+1)); err != nil {
		return nil, Unsure(netguard.Explain(err))
	}
	if body.Len() > limit {
		return nil, Unsure(TooLarge.New(limit >> 10))
	}
	return body.Bytes(), nil
}
