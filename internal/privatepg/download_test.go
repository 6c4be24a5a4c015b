package privatepg

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fetch downloads address through a resumer, as one run of the program would.
func fetch(ctx context.Context, r *resumer, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	res, err := r.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	return io.ReadAll(res.Body)
}

func TestDownloadResumes(t *testing.T) {
	t.Parallel()
	var archive []byte
	for i := range 10_000 {
		archive = fmt.Appendf(archive, "%09d\n", i)
	}
	serve := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(archive))
	}
	breakOff := func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		serve(whole, r)
		for name, values := range whole.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(30_000))
	}
	down := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }
	noRanges := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) }

	for name, test := range map[string]struct {
		answers []http.HandlerFunc
		runs    int
		want    []string
	}{
		"in one run":            {[]http.HandlerFunc{breakOff, breakOff, serve}, 1, []string{"bytes=0-", "bytes=30000-", "bytes=60000-"}},
		"in the next run":       {[]http.HandlerFunc{breakOff, down, serve}, 2, []string{"bytes=0-", "bytes=30000-", "bytes=30000-"}},
		"a mirror of no ranges": {[]http.HandlerFunc{breakOff, noRanges}, 1, []string{"bytes=0-", "bytes=30000-"}},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var asked []string
			mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/storage" { // as GitHub does
					http.Redirect(w, r, "/storage", http.StatusFound)
					return
				}
				mu.Lock()
				defer mu.Unlock()
				asked = append(asked, r.Header.Get("Range"))
				test.answers[len(asked)-1](w, r)
			}))
			defer mirror.Close()
			r := &resumer{dir: t.TempDir(), log: slog.New(slog.DiscardHandler), network: mirror.Client().Transport}
			for run := 1; run <= test.runs; run++ {
				got, err := fetch(t.Context(), r, mirror.URL+"/a.tar.gz")
				if last := run == test.runs; last != (err == nil) || last && !bytes.Equal(got, archive) {
					t.Fatalf("run %d gave %d of %d bytes, and %v", run, len(got), len(archive), err)
				}
			}
			mirror.Close()
			if !slices.Equal(asked, test.want) {
				t.Errorf("asked for %q, want %q", asked, test.want)
			}
			if left, _ := os.ReadDir(r.dir); len(left) != 0 {
				t.Errorf("%v was left behind", left)
			}
		})
	}
}

// A slowLine brings 100 kB a second for a minute, and then nothing more on any connection.
type slowLine struct{}

func (slowLine) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if req.Header.Get("Range") != "bytes=0-" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	body, w := io.Pipe()
	go func() {
		for range 60 {
			time.Sleep(time.Second)
			_, _ = w.Write(make([]byte, 100_000))
		}
		<-ctx.Done()
		w.CloseWithError(ctx.Err())
	}()
	return &http.Response{StatusCode: http.StatusOK, ContentLength: 9e6, Body: body}, nil
}

func TestSlowDownloadShowsProgressAndAStalledOneEnds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := &resumer{dir: t.TempDir(), log: slog.New(slog.NewTextHandler(&log, nil)), network: slowLine{}}
		_, err := fetch(t.Context(), r, "http://user:secret@127.0.0.1/a.tar.gz")
		if err == nil || !strings.Contains(err.Error(), "nothing arrived for 20s") {
			t.Errorf("err = %v, want it to tell of the stall", err)
		}
		if lines := strings.Count(log.String(), "of=9.0MB"); lines != 20 || strings.Contains(log.String(), "secret") {
			t.Errorf("want 20 lines of progress and no password in:\n%s", &log)
		}
		if kept, _ := os.ReadFile(filepath.Join(r.dir, "a.tar.gz.part")); len(kept) != 6e6 {
			t.Errorf("%d bytes were kept for the next run, want all that arrived", len(kept))
		}
	})
}

func TestDownloadWithAWrongChecksumIsRefusedAndDropped(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 10)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.Path
		fmt.Fprint(w, "not the published archive")
	}))
	defer mirror.Close()
	target, err := system{arch: "arm64", musl: true}.downloadTarget()
	check(t, err)

	cache := t.TempDir()
	_, err = acquire(t.Context(), Config{Mirror: mirror.URL}.withDefaults(), cache, builds[17], target)
	if err == nil || !strings.Contains(err.Error(), "SHA-256 mismatch") {
		t.Fatalf("acquire = %v, want a checksum error", err)
	}
	if path := <-asked; !strings.HasPrefix(path, "/17.") || !strings.HasSuffix(path, "-aarch64-unknown-linux-musl.tar.gz") {
		t.Errorf("the mirror was asked for %q", path)
	}
	if left, _ := filepath.Glob(filepath.Join(cache, "*.part")); len(left) != 0 {
		t.Errorf("the next try would resume %v", left)
	}
}
