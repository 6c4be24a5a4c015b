//go:build unix

package deploy_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v4"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"queqiao/e2e/harness"
	"queqiao/internal/privatepg"
	"queqiao/pkg/rpc"
)

// A manifest is the part of a Kubernetes object that says what a pod runs.
type manifest struct {
	Kind string
	Spec struct {
		Template struct{ Spec pod }
	}
}

type pod struct {
	Containers []struct {
		Args []string
		Env  []struct {
			Name, Value string
			ValueFrom   struct {
				Secret struct {
					Key      string
					Optional bool
				} `yaml:"secretKeyRef"`
			} `yaml:"valueFrom"`
		}
	}
	Volumes []struct {
		Name   string
		Secret struct{ Items []struct{ Key string } }
	}
}

// container does the kubelet's part: it fills in secrets, and mounts files in a new folder.
func (p pod) container(t *testing.T, secrets, files map[string]string) container {
	t.Helper()
	mounts := t.TempDir()
	for _, volume := range p.Volumes {
		for _, item := range volume.Secret.Items {
			dir := filepath.Join(mounts, strings.TrimPrefix(volume.Name, "tls-"))
			check(t, errors.Join(os.MkdirAll(dir, 0o700), os.Symlink(files[item.Key], filepath.Join(dir, item.Key))))
		}
	}
	c := container{args: p.Containers[0].Args, env: map[string]string{}}
	for _, variable := range p.Containers[0].Env {
		c.env[variable.Name] = strings.Replace(variable.Value, "/tls/", mounts+"/", 1)
		if from := variable.ValueFrom.Secret; from.Key != "" {
			if c.env[variable.Name] = secrets[from.Key]; secrets[from.Key] == "" && !from.Optional {
				t.Errorf("the chart needs the key %s, which its values do not mention", from.Key)
			}
		}
	}
	return c
}

func TestChartRunsWithTLSEverywhere(t *testing.T) {
	t.Parallel()
	helm, chart := harness.Program(t, "helm"), deployFile("helm/queqiao")
	site, registry := harness.FreeAddress(t), harness.FreeAddress(t)
	values := "--set=image=queqiao,existingSecret=queqiao,streamReplicas=1,publicURL=http://" + site +
		",tls.grpc=a,tls.nats=b,tls.database=c,ingress.enabled=true,metrics.enabled=true,metrics.podMonitor=true"
	output(t, helm, "lint", "--strict", chart, values)
	if said, err := exec.CommandContext(t.Context(), helm, "template", "q", chart, values+",tls.grpc=").CombinedOutput(); !bytes.Contains(said, []byte("tls.grpc is required")) {
		t.Errorf("the chart was rendered with no choice of TLS for gRPC: %v", err)
	}

	withFolders := string(output(t, helm, "template", "q", chart, values+",pools.default.foldersClaim=kept"))
	for _, want := range []string{"QUEQIAO_FOLDERS_DIR", "mountPath: /folders", `{claimName: "kept"}`} {
		if strings.Count(withFolders, want) != 1 {
			t.Errorf("want %s in the toolrunner alone, when its pool has a foldersClaim", want)
		}
	}

	cert, key := harness.Certificate(t)
	secrets := map[string]string{"database-url": databaseWithTLS(t, cert, key), "secret-key": harness.SecretKey, "operator-credential": rand.Text()}
	natsURLs := singleNATS(t, cert, key, func(refusal string) { t.Error(refusal) })
	for _, role := range roles {
		secrets[role+"-nats-url"], secrets[role+"-credential"] = natsURLs[role], rand.Text()
	}

	containers, kinds := map[string]container{}, map[string]int{}
	for decoder := yaml.NewDecoder(bytes.NewReader(output(t, helm, "template", "q", chart, values))); ; {
		var object manifest
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		if kinds[object.Kind]++; object.Kind == "Deployment" {
			c := object.Spec.Template.Spec.container(t, secrets, map[string]string{"ca.crt": cert, "tls.crt": cert, "tls.key": key})
			containers[c.args[0]] = c
		}
	}
	for _, kind := range []string{"Deployment", "PodDisruptionBudget", "HorizontalPodAutoscaler"} {
		if kinds[kind] != len(roles) {
			t.Errorf("%d objects of kind %s, want one for each role", kinds[kind], kind)
		}
	}
	checkOwnSecretsOnly(t, containers, secrets)

	startRoles(t, containers, site, strings.NewReplacer("q-registry:9090", registry, ":9090", registry))
	trust, err := credentials.NewClientTLSFromFile(cert, "")
	check(t, err)
	operator, err := rpc.Dial(registry, nil, secrets["operator-credential"], grpc.WithTransportCredentials(trust))
	check(t, err)
	defer operator.Close()
	exercise(t, operator, secrets["operator-credential"], "http://"+site)

	report := output(t, harness.Program(t, "nats"), "--server", natsURLs["observer"], "--tlsca", cert, "--timeout", "1m", "stream", "report")
	if !bytes.Contains(report, []byte("qq_calls")) {
		t.Errorf("the observer's report of streams is:\n%s", report)
	}
}

// databaseWithTLS starts a PostgreSQL that shows cert, and returns a URL that insists on checking it.
func databaseWithTLS(t *testing.T, cert, key string) string {
	t.Helper()
	config := privatepg.Config{Dir: t.TempDir(), Throwaway: true, Settings: []string{"ssl=on"}}
	_, err := privatepg.Prepare(t.Context(), config)
	check(t, err)
	dir, err := os.Stat(config.Dir)
	check(t, err)
	for name, source := range map[string]string{"server.crt": cert, "server.key": key} {
		text, err := os.ReadFile(source)
		path := filepath.Join(config.Dir, "data", name)
		check(t, errors.Join(err, os.WriteFile(path, text, 0o600), os.Chown(path, int(dir.Sys().(*syscall.Stat_t).Uid), -1)))
	}
	server, err := privatepg.Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, server.Stop()) })
	return strings.Replace(server.URL(privatepg.Database), "sslmode=disable", "sslmode=verify-full", 1)
}
