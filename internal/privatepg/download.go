package privatepg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	embedded "github.com/fergusstrange/embedded-postgres/v2"

	"queqiao/pkg/cause"
)

const (
	// stallLimit gives up on a connection that brings nothing. A slow one may take as long as it needs.
	stallLimit = 20 * time.Second
	// progressInterval shows life without filling a log.
	progressInterval = 3 * time.Second
	// maxArchiveBytes is several times the largest build.
	maxArchiveBytes = 512 << 20
	// newestMajor is what a new database gets, from a download or from a release archive.
	newestMajor = 18
)

// builds are the downloads, by major version. The library pins their addresses and checksums.
var builds = map[int]embedded.PostgresVersion{18: embedded.V18, 17: embedded.V17, 16: embedded.V16, 15: embedded.V15}

func (c *cluster) download(ctx context.Context, cfg Config, here system, want versions) (string, error) {
	build := builds[want.newestUpTo(newestMajor)]
	if build == "" {
		return "", errors.New(cause.Translate("there is no build of that version", "没有该版本可供下载"))
	}
	target, err := here.downloadTarget()
	if err != nil {
		return "", err
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	dir, err := acquire(ctx, cfg, cache, build, target)
	if err == nil && c.account != nil {
		err = errors.Join(os.Chmod(cache, 0o755), makeReadable(filepath.Dir(dir)))
	}
	return filepath.Join(dir, "bin"), err
}

// acquire returns the folder of a build, which it downloads, checks and unpacks unless the cache has it.
func acquire(ctx context.Context, cfg Config, cache string, build embedded.PostgresVersion, target string) (string, error) {
	provider := embedded.DownloadProvider{
		CacheDir: cache, BaseURL: cfg.Mirror, Target: target,
		Client: &http.Client{Transport: &resumer{dir: cache, log: cfg.Log, network: http.DefaultTransport}},
	}
	installed, err := provider.Acquire(ctx, embedded.BinaryRequest{Version: build, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", err
	}
	// The lease only guards against pruning, which nothing does to this cache.
	return installed.Dir, installed.Release()
}

// A resumer answers a request once the whole file is on disk. What arrived before a broken
// connection, or in an earlier run, is not fetched again. Its caller holds the cache's lock, tries
// a few times, and checks the checksum.
type resumer struct {
	dir     string
	log     *slog.Logger
	network http.RoundTripper
}

func (r *resumer) RoundTrip(req *http.Request) (*http.Response, error) {
	file, err := os.OpenFile(filepath.Join(r.dir, path.Base(req.URL.Path)+".part"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	part := &partFile{File: file}
	if part.size, err = file.Seek(0, io.SeekEnd); err == nil {
		r.log.Info("downloading PostgreSQL, once", cause.InChinese("正在下载 PostgreSQL，只需下载一次"),
			"from", req.URL.Redacted(), "to", r.dir, "have", megabytes(part.size))
		err = r.complete(req, part)
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	r.log.Info("downloaded PostgreSQL", cause.InChinese("PostgreSQL 下载完成"), "size", megabytes(part.size))
	return &http.Response{StatusCode: http.StatusOK, Body: part, ContentLength: part.size, Request: req}, nil
}

// complete goes on for as long as each connection gets further than the last.
func (r *resumer) complete(req *http.Request, part *partFile) error {
	for {
		before := part.size
		err := r.fetchRest(req, part)
		if err == nil || part.size <= before || req.Context().Err() != nil {
			return err
		}
		r.log.Info("the download broke off; resuming", cause.InChinese("下载中断，正在续传"), "have", megabytes(part.size), "err", err)
	}
}

func (r *resumer) fetchRest(req *http.Request, part *partFile) error {
	ctx, cancel := context.WithCancelCause(req.Context())
	defer cancel(nil)
	stall := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("nothing arrived for %s", stallLimit)) })
	defer stall.Stop()

	req = req.Clone(ctx)
	req.Header.Set("Accept-Encoding", "identity")
	req.Header.Set("Range", fmt.Sprintf("bytes=%d-", part.size))
	res, err := (&http.Client{Transport: r.network}).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return cmp.Or(context.Cause(ctx), failed.Err) // the caller adds the URL
	}
	defer res.Body.Close()
	switch {
	case res.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return nil // it is all here
	case res.StatusCode == http.StatusOK:
		if err := part.empty(); err != nil {
			return err
		}
	case res.StatusCode != http.StatusPartialContent || !strings.HasPrefix(res.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", part.size)):
		return fmt.Errorf("the answer was HTTP %d", res.StatusCode)
	}

	total := "?"
	if res.ContentLength >= 0 {
		total = megabytes(part.size + res.ContentLength)
	}
	for shown := time.Now(); ; {
		stall.Reset(stallLimit)
		// So little that even a very slow line fills it within stallLimit.
		n, err := io.CopyN(part.File, res.Body, 8<<10)
		switch part.size += n; {
		case part.size > maxArchiveBytes:
			return errors.Join(errors.New("the file is too large to be PostgreSQL"), part.empty())
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return cmp.Or(context.Cause(ctx), err)
		case time.Since(shown) >= progressInterval:
			r.log.Info("downloading PostgreSQL", cause.InChinese("正在下载 PostgreSQL"), "have", megabytes(part.size), "of", total)
			shown = time.Now()
		}
	}
}

// A partFile is the start of a download. Close deletes it: once it has been read it is either
// installed or, if its checksum was wrong, of no use to the next try.
type partFile struct {
	*os.File
	size int64
}

func (p *partFile) empty() (err error) {
	p.size, err = p.Seek(0, io.SeekStart)
	return errors.Join(err, p.Truncate(0))
}

func (p *partFile) Close() error { return errors.Join(p.File.Close(), os.Remove(p.Name())) }

func megabytes(n int64) string { return fmt.Sprintf("%.1fMB", float64(n)/1e6) }
