package mcpsource

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/toolrunner/batchfile"
)

// runtimeVariables are what python, npx, uvx and their like need on any system to find their
// packages and reach the network as they do in the operator's shell.
var runtimeVariables = strings.Fields(`
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
	VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION PYTHONHOME PYTHONPATH PYTHONUTF8 PYTHONIOENCODING
	PIP_INDEX_URL UV_DEFAULT_INDEX UV_INDEX_URL UV_CACHE_DIR NPM_CONFIG_REGISTRY npm_config_registry
	NODE_PATH VOLTA_HOME JAVA_HOME DOTNET_ROOT`)

// InheritedVariables names the variables of ours that a child gets.
func InheritedVariables() []string { return slices.Concat(systemVariables, runtimeVariables) }

// newCommand returns a child's command. Of our environment, which holds Queqiao's own secrets,
// it gets only what programs need to run.
func newCommand(settings *v1.StdioSource) *exec.Cmd {
	cmd := exec.Command(findProgram(settings), settings.GetArgs()...)
	cmd.Dir = settings.GetCwd()
	cmd.SysProcAttr = ownGroup()
	cmd.Env = []string{} // nil would pass everything on
	for _, name := range InheritedVariables() {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range settings.GetEnv() {
		cmd.Env = append(cmd.Env, name+"="+value) // the last entry for a name wins
	}
	batchfile.Prepare(cmd)
	return cmd
}

// findProgram looks in the server's own PATH, if it sets one. exec.Command looks in ours.
func findProgram(settings *v1.StdioSource) string {
	command := settings.GetCommand()
	if command != filepath.Base(command) {
		return command
	}
	for _, folder := range filepath.SplitList(settings.GetEnv()["PATH"]) {
		if path, err := exec.LookPath(filepath.Join(folder, command)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return command
}

// programName is the part of a command that is safe to show, even if arguments were typed into it.
func programName(settings *v1.StdioSource) string {
	program, _, _ := strings.Cut(settings.GetCommand(), " ")
	return filepath.Base(program)
}
