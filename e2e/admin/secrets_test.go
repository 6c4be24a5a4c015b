package admin

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// planted is put in every write-only field. It is a multiple of three bytes long, for base64.
const planted = "Pl4nt3dS3cr3tX9"

// plantServers adds servers that hold the secret in every way, some working and some failing.
func plantServers(c *client, working, refusing, dead string) (ids []string) {
	inURL := "/" + planted + "?key=" + planted
	headers := object{"X-Key": planted}
	for _, server := range []object{
		{"url": working + inURL, "headers": headers, "auth": object{"bearer": object{"token": planted}}},
		{"url": dead + inURL, "auth": object{"basic": object{"username": "u", "password": planted}}},
		{"url": refusing + inURL, "auth": object{"apiKey": object{"key": planted}}},
		{"url": refusing + inURL, "kind": "SERVER_KIND_SSE", "headers": headers},
		{"url": working, "auth": object{"clientCredentials": object{"clientId": "c", "clientSecret": planted, "tokenUrl": refusing + inURL}}},
		{"url": refusing, "auth": object{"authorizationCode": object{"clientId": "c", "clientSecret": planted, "tokenUrl": dead + inURL}}},
		{"url": refusing + inURL, "kind": "SERVER_KIND_OPENAPI", "headers": headers},
		{"openapi": object{"document": `{"x-note": "` + planted + `"}`, "baseUrl": dead + inURL}},
		{"stdio": object{"command": "sh", "args": []string{"-c", `echo "$0 $KEY" >&2`, planted}, "env": object{"KEY": planted}}},
		{"stdio": object{"command": "/" + planted + "/missing", "cwd": "/" + planted}},
	} {
		server["name"] = "planted"
		c.ok("POST servers:test", object{"server": server})
		ids = append(ids, c.create("servers", server))
	}
	c.expect(http.StatusBadRequest, "POST servers", object{"name": "s", "url": planted})
	c.expect(http.StatusBadRequest, "POST servers", object{"name": "s", "url": working, "headers": planted})
	c.expect(http.StatusBadRequest, "POST endpoints", object{"url": "ws://a b/" + planted})
	c.expect(http.StatusBadRequest, "POST config:import", object{"text": `{"mcpEndpoint": ws://x/` + planted})
	return ids
}

func TestPlantedSecretsAppearNowhere(t *testing.T) {
	t.Parallel()
	var delivered atomic.Bool
	echo := harness.MCPHandler(harness.NewMCPServer())
	working := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		delivered.CompareAndSwap(false, r.Header.Get("Authorization") == "Bearer "+planted)
		echo.ServeHTTP(w, r)
	}))
	refusing := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "cannot serve "+r.RequestURI+" with "+r.Header.Get("X-Key")+r.Header.Get("X-API-Key"), http.StatusBadRequest)
	}))
	dead := harness.FreeAddress(t)
	q := harness.Serve(t, harness.Options{PrivateDatabase: true, Args: []string{"--log-level", "debug"}})
	traffic := recordBus(t, q.NATSURL)

	c, agent := operatorOf(t, q), harness.Xiaozhi(t).NewAgent(v1.Profile_PROFILE_GENERIC)
	live := c.create("endpoints", object{"url": agent.URL() + "&key=" + planted})
	down := c.create("endpoints", object{"url": "ws://" + dead + "/mcp?token=" + planted})
	servers := plantServers(c, working, refusing, "http://"+dead)
	c.ok("POST servers:sync", nil)
	c.ok("POST bindings:batch", object{"binding": object{"serverId": servers[0], "allTools": true}, "allEndpoints": true})
	c.ok("POST servers/"+servers[0]+":publish", object{"sharing": "CREDENTIAL_SHARING_SHARED"})
	callEcho(t, agent)
	c.await("endpoints/"+down, "status.state", "ENDPOINT_STATE_RETRYING")
	c.await("calls", "calls.0.tool", "echo")
	for _, route := range []string{"endpoints", "endpoints/" + live + "/preview", "servers", "bindings", "overview", "listings/" + servers[0], "admin/servers", "admin/audit"} {
		c.ok("GET "+route, nil)
	}
	if !delivered.Load() {
		t.Fatal("the secret did not reach the server that it is for")
	}

	backup := filepath.Join(t.TempDir(), "backup")
	if output, err := harness.Command(t, "backup", "--data-dir", q.DataDir, backup).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := q.Stop(t); err != nil {
		t.Fatal(err)
	}
	checkClean(t, "replies", []byte(c.replies.String()), "planted")
	checkClean(t, "the log", []byte(q.Output()), "planted")
	checkClean(t, "the bus", traffic(), "echo")
	checkClean(t, "the dump", unpack(t, backup), "planted")
	checkClean(t, "data files", readTree(t, q.DataDir), "planted")
}

// checkClean also wants a witness, which proves that content is readable.
func checkClean(t *testing.T, what string, content []byte, witness string) {
	t.Helper()
	if !bytes.Contains(content, []byte(witness)) {
		t.Errorf("%s: %q is missing", what, witness)
	}
	spellings := []string{planted, hex.EncodeToString([]byte(planted))}
	for offset := range 3 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(planted[offset:offset+12])))
	}
	for _, spelling := range spellings {
		if at := bytes.Index(content, []byte(spelling)); at >= 0 {
			t.Errorf("%s: a secret in %q", what, content[max(0, at-200):at+len(spelling)])
		}
	}
}

// recordBus keeps every message on the bus, with its subject and headers.
func recordBus(t *testing.T, url string) (recorded func() []byte) {
	conn, err := nats.Connect(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	var mu sync.Mutex
	var all []byte
	_, err = conn.Subscribe(">", func(msg *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		all = fmt.Appendf(all, "%s %v %s\n", msg.Subject, msg.Header, msg.Data)
	})
	if err := errors.Join(err, conn.Flush()); err != nil {
		t.Fatal(err)
	}
	return func() []byte {
		mu.Lock()
		defer mu.Unlock()
		return bytes.Clone(all)
	}
}

// unpack returns the dump in a backup as SQL.
func unpack(t *testing.T, backup string) []byte {
	archive, err := zip.OpenReader(backup)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	restore := exec.CommandContext(t.Context(), pgtest.Program(t, "pg_restore"), "--file=-")
	if restore.Stdin, err = archive.Open("database.dump"); err != nil {
		t.Fatal(err)
	}
	sql, err := restore.Output()
	if err != nil {
		t.Fatal(err)
	}
	return sql
}

func readTree(t *testing.T, dir string) (content []byte) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		content = append(content, data...)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return content
}
