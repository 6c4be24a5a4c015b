package source

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// maxCookieBytes is the longest header line that common web servers accept.
const maxCookieBytes = 8000

// cookies holds what a server's origin has set during one session, by name. It is not a cookiejar.Jar,
// which has no limit on its size, and whose rules on paths and lifetimes would unstick a session.
type cookies struct {
	configured []*http.Cookie         // the owner's, which a server cannot replace
	header     atomic.Pointer[string] // nil until one is set

	mu     sync.Mutex
	byName map[string]string // each as "name=value"
}

// WithCookies returns a client for one session. It sends back the cookies that the server sets,
// by which a load balancer keeps a session on one machine.
func (c *Client) WithCookies() *Client {
	session := *c
	configured := (&http.Request{Header: c.header}).Cookies()
	session.cookies = &cookies{configured: configured, byName: map[string]string{}}
	return &session
}

// addTo returns req, or a copy that has the cookies. j may be nil.
func (j *cookies) addTo(req *http.Request) *http.Request {
	if j == nil {
		return req
	}
	header := j.header.Load()
	if header == nil || *header == "" {
		return req
	}
	out := *req
	out.Header = maps.Clone(req.Header)
	out.Header.Set("Cookie", *header)
	return &out
}

// keep takes the cookies that resp sets. j may be nil.
func (j *cookies) keep(resp *http.Response) {
	if j == nil || resp.Header["Set-Cookie"] == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	size := 0
	for _, pair := range j.byName {
		size += len(pair) + len("; ")
	}
	for _, set := range resp.Cookies() {
		if old, held := j.byName[set.Name]; held {
			size -= len(old) + len("; ")
			delete(j.byName, set.Name)
		}
		pair := (&http.Cookie{Name: set.Name, Value: set.Value, Quoted: set.Quoted}).String()
		withdrawn := set.MaxAge < 0 || set.MaxAge == 0 && !set.Expires.IsZero() && set.Expires.Before(time.Now())
		owners := slices.ContainsFunc(j.configured, func(c *http.Cookie) bool { return c.Name == set.Name })
		if !withdrawn && !owners && size+len(pair) <= maxCookieBytes {
			j.byName[strings.Clone(set.Name)] = pair // the name is part of a line that may be far longer
			size += len(pair) + len("; ")
		}
	}
	j.header.Store(new(strings.Join(slices.Sorted(maps.Values(j.byName)), "; ")))
}
