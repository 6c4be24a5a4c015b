package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
)

// renderCompose returns a Compose file's services, and the secrets that make-env made for it.
func renderCompose(t *testing.T, file string) (map[string]container, map[string]string) {
	t.Helper()
	made, envFile := output(t, deployFile("compose/make-env")), filepath.Join(t.TempDir(), "env")
	check(t, os.WriteFile(envFile, made, 0o600))
	secrets := map[string]string{}
	for _, line := range strings.Fields(string(made)) {
		name, value, _ := strings.Cut(line, "=")
		secrets[name] = value
	}
	delete(secrets, "PUBLIC_URL")

	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	rendered := output(t, harness.Program(t, "docker-compose"), "--env-file", envFile, "--file", deployFile(file), "config", "--format", "json")
	check(t, json.Unmarshal(rendered, &project))
	containers := map[string]container{}
	for name, service := range project.Services {
		containers[name] = container{args: service.Command, env: service.Environment}
	}
	return containers, secrets
}

func composeDatabase(containers map[string]container) string {
	env := containers["postgres"].env
	return "postgres://" + env["POSTGRES_USER"] + ":" + env["POSTGRES_PASSWORD"] + "@postgres:5432/" + env["POSTGRES_USER"]
}

func TestComposeHasNoDefaultSecrets(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"compose/single.yaml", "compose/scaled.yaml"} {
		cmd := exec.Command(harness.Program(t, "docker-compose"), "--env-file", os.DevNull, "--file", deployFile(file), "config")
		if said, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(said), "run make-env first") {
			t.Errorf("%s without secrets: %v\n%s", file, err, said)
		}
	}
}

func TestSingleComposeRuns(t *testing.T) {
	t.Parallel()
	containers, _ := renderCompose(t, "compose/single.yaml")
	queqiao, address := containers["queqiao"], harness.FreeAddress(t)
	queqiao.args = append(queqiao.args, "--data-dir", t.TempDir(), "--grpc-listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")
	process := queqiao.start(t, address, strings.NewReplacer(composeDatabase(containers), pgtest.NewDB(t)))
	process.WaitOutput(t, `Create admin: +http://localhost:8080/welcome`)
	harness.Eventually(t, func() error { return harness.Ready("http://" + address) })
}

func TestScaledComposeRuns(t *testing.T) {
	t.Parallel()
	containers, secrets := renderCompose(t, "compose/scaled.yaml")
	checkOwnSecretsOnly(t, containers, secrets)

	nodes := []string{"nats-1", "nats-2", "nats-3"}
	routes, client := map[string]string{}, ""
	var routeNames []string
	for _, node := range nodes {
		routes[node] = harness.FreeAddress(t)
		routeNames = append(routeNames, node+":6222", routes[node])
	}
	for _, node := range nodes {
		client = harness.FreeAddress(t)
		local := strings.NewReplacer(append(routeNames, "0.0.0.0:4222", client, "0.0.0.0:6222", routes[node], "/data", t.TempDir())...)
		env := map[string]string{}
		for name, value := range containers[node].env {
			env[name] = local.Replace(value)
		}
		startNATS(t, deployFile("nats/cluster.conf"), env, func(refusal string) { t.Error(refusal) })
	}

	site, registry := harness.FreeAddress(t), harness.FreeAddress(t)
	startRoles(t, containers, site, strings.NewReplacer(
		composeDatabase(containers), pgtest.NewDB(t), "nats:4222", client, "localhost:8080", site, "registry:9090", registry, ":9090", registry))
	token := secrets["OPERATOR_CREDENTIAL"]
	exercise(t, harness.Dial(t, registry, token), token, "http://"+site)
}
