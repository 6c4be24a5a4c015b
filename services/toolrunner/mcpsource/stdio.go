package mcpsource

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/redact"
)

const (
	// restartGap keeps a stream of calls from starting a crashing child as fast as it can die.
	restartGap = 500 * time.Millisecond
	// stopGrace is how long a child has to exit, after its input is closed and again after a signal.
	stopGrace = time.Second
)

var (
	commandNotFound = &cause.Kind{
		Code: "command_not_found",
		EN:   "The command %q was not found. Install it where the toolrunner runs, or give its full path.",
		ZH:   "找不到命令 %q，请在执行器所在的机器上安装，或填写完整路径。",
	}
	argumentsInCommand = &cause.Kind{
		Code: commandNotFound.Code,
		EN:   "The command was not found, because it holds both the program %q and its arguments. Give the arguments separately, in args.",
		ZH:   "找不到该命令，因为其中同时包含程序 %q 和它的参数。请将参数单独填写在 args 中。",
	}
	interpreterNotFound = &cause.Kind{
		Code: commandNotFound.Code,
		EN:   "The file %q exists, but the program that runs it was not found. Check its first line (#!), which must not end as Windows lines do.",
		ZH:   "文件 %q 存在，但找不到用于运行它的程序。请检查其第一行（#!），该行不能使用 Windows 换行符。",
	}
	folderNotFound = &cause.Kind{
		Code: "folder_not_found",
		EN:   "The server's working folder does not exist.",
		ZH:   "该服务的工作目录不存在。",
	}
	cannotStart = &cause.Kind{
		Code: "cannot_start",
		EN:   "The command %q could not be started: %s.",
		ZH:   "无法启动命令 %q：%s。",
	}
	notStarted = &cause.Kind{
		Code: "server_not_started",
		EN:   "The server could not be started. Its publisher can see why.",
		ZH:   "该服务未能启动，其发布者可以查看原因。",
	}
	exited = &cause.Kind{
		Code: "server_exited",
		EN:   "The server's process ended (%s). Its status in Queqiao shows what it last printed.",
		ZH:   "服务进程已退出（%s），可在鹊桥的服务状态中查看其最后的输出。",
	}
)

// A Stdio dials a server by starting it as a child process.
type Stdio struct {
	// Discreet keeps the command out of errors, for a caller who does not own the server.
	Discreet bool

	settings  *v1.StdioSource
	stderr    tail
	lastStart time.Time
}

// NewStdio returns a dialer that hides secrets in its children's standard error with masker.
func NewStdio(settings *v1.StdioSource, masker *redact.Masker) *Stdio {
	return &Stdio{settings: settings, stderr: tail{masker: masker}}
}

// Dial implements Dialer.
func (s *Stdio) Dial(ctx context.Context, events Events) (*Session, error) {
	if !backoff.Sleep(ctx, time.Until(s.lastStart.Add(restartGap))) {
		return nil, ctx.Err()
	}
	cmd := newCommand(s.settings)
	cmd.Stderr = &s.stderr
	cmd.WaitDelay = stopGrace // a grandchild may hold standard error open
	c, err := startChild(cmd)
	if err != nil {
		return nil, s.explainStart(err)
	}
	s.lastStart = time.Now()

	input := newOutbox(c.stdin)
	ending := func() error {
		c.stop()
		return gone{exited.New(cmd.ProcessState.String())}
	}
	mux := mcpconn.NewMux(func(_ context.Context, _ mcpconn.Caller, message []byte) error {
		if err := input.send(message); !errors.Is(err, io.ErrClosedPipe) {
			return err
		}
		return ending()
	}, events.Notified)
	lost := make(chan struct{})
	watch := &watched{Requester: mux, stop: c.stop, waiting: map[uint64]struct{}{}}
	go func() {
		defer close(lost)
		output := bufio.NewReaderSize(c.stdout, 32<<10)
		_ = pump(mux, func() ([]byte, error) { // the exit status says more than its error
			defer watch.hear()
			return readLine(output, nil, mcpconn.MaxMessageBytes)
		})
		input.close()
		mux.End(ending())
		c.stdout.Close()
	}()
	session, err := openLink(ctx, link{mux: mux, lost: lost, close: func() { c.stop(); <-lost }}, mcpconn.StartTimeout, events)
	if err == nil {
		session.Requester, session.child = watch, watch
	}
	return session, err
}

func (s *Stdio) explainStart(err error) error {
	if s.Discreet {
		return notStarted.New()
	}
	if known, ok := errors.AsType[*cause.Error](err); ok {
		return known
	}
	if _, statErr := os.Stat(s.settings.GetCwd()); s.settings.GetCwd() != "" && statErr != nil {
		return folderNotFound.New()
	}
	name := programName(s.settings)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return s.explainMissing(name)
	}
	for errors.Unwrap(err) != nil { // the outer errors quote the whole path
		err = errors.Unwrap(err)
	}
	return cannotStart.New(name, err.Error())
}

// explainMissing does not tell an owner to install a program that is there.
func (s *Stdio) explainMissing(name string) error {
	exists := func(program string) bool {
		if program != filepath.Base(program) && !filepath.IsAbs(program) {
			program, _ = filepath.Abs(filepath.Join(s.settings.GetCwd(), program)) // "" is not found either
		}
		_, err := exec.LookPath(findProgram(&v1.StdioSource{Command: program, Env: s.settings.GetEnv()}))
		return err == nil
	}
	switch program, _, hasMore := strings.Cut(s.settings.GetCommand(), " "); {
	case exists(s.settings.GetCommand()):
		return interpreterNotFound.New(name)
	case hasMore && exists(program):
		return argumentsInCommand.New(name)
	}
	return commandNotFound.New(name)
}

// A child is a started server.
type child struct {
	process       *os.Process
	stdin, stdout *os.File
	ended         chan struct{}
}

// startChild makes the pipes itself, because those of exec.Cmd lose unread output when the child exits.
func startChild(cmd *exec.Cmd) (*child, error) {
	theirInput, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	stdout, theirOutput, err := os.Pipe()
	if err != nil {
		stdin.Close()
		return nil, err
	}
	defer theirOutput.Close()
	cmd.Stdin, cmd.Stdout = theirInput, theirOutput

	c := &child{stdin: stdin, stdout: stdout, ended: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		_ = cmd.Wait() // ProcessState has the outcome
		killGroup(cmd.Process)
		// A process that left the group may still hold the output open.
		time.AfterFunc(stopGrace, func() { stdout.Close() })
		close(c.ended)
	}()
	if err := <-started; err != nil {
		stdin.Close()
		stdout.Close()
		return nil, err
	}
	c.process = cmd.Process
	return c, nil
}

// stop ends the child and what it started, gently at first, and returns when it has ended.
func (c *child) stop() {
	c.stdin.Close()
	for _, insist := range []func(*os.Process){terminateGroup, killGroup} {
		select {
		case <-c.ended:
			return
		case <-time.After(stopGrace):
			insist(c.process)
		}
	}
	<-c.ended
}
