package autostart

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"unsafe"

	"github.com/kardianos/service"
	"golang.org/x/sys/windows"
	"golang.org/x/term"

	"queqiao/cmd/queqiao/datadir"
)

// supervised answers the service manager while run runs. Windows sends no signal to stop a service.
func supervised(ctx context.Context, run func(context.Context) error) error {
	if service.Interactive() {
		return run(ctx)
	}
	p := &program{run: run, ended: make(chan error, 1)}
	p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer p.cancel()
	handle, err := existing(p)
	if err != nil {
		return err
	}
	return handle.Run()
}

type program struct {
	run    func(context.Context) error
	ctx    context.Context
	cancel context.CancelFunc
	ended  chan error
}

func (p *program) Start(service.Service) error {
	go func() {
		err := p.run(p.ctx)
		if p.ctx.Err() == nil {
			os.Exit(1) // Windows restarts only a service that ends without reporting it
		}
		p.ended <- err
	}()
	return nil
}

// Stop returns once calls have drained and the database has stopped.
func (p *program) Stop(service.Service) error {
	p.cancel()
	return <-p.ended
}

func checkAccount(bool) error {
	if !windows.GetCurrentProcessToken().IsElevated() {
		return failure(`Run this in a terminal that you opened with "Run as administrator".`, "请在“以管理员身份运行”的终端中执行此命令。")
	}
	return nil
}

func (systemManager) add(dir datadir.Dir, asSystem bool) error {
	if asSystem {
		return register(dir, "", "")
	}
	me, err := user.Current()
	if err != nil {
		return err
	}
	return Register(dir, me.Username)
}

// Register asks for the account's password, which Windows keeps in order to start the service before anyone signs in.
func Register(dir datadir.Dir, account string) error {
	fmt.Fprint(os.Stderr, words("Windows password (not the PIN) of %s: ", "请输入 %s 的 Windows 密码（不是 PIN）：", account))
	password, err := term.ReadPassword(int(os.Stdin.Fd()))
	fmt.Fprintln(os.Stderr)
	if err != nil || len(password) == 0 {
		return failure("Windows runs no service as an account without its password. To run it as LocalSystem, with full rights on this machine, add --as-system.",
			"没有密码，Windows 不能以该账户运行系统服务。如需以拥有本机全部权限的 LocalSystem 运行，请加上 --as-system。")
	}
	if err := allowServiceLogon(account); err != nil {
		return fmt.Errorf("let %s log on as a service: %w", account, err)
	}
	return register(dir, account, string(password))
}

// allowServiceLogon grants the right that the Services window grants, and CreateService does not.
func allowServiceLogon(account string) error {
	const createAccount, lookupNames = 0x10, 0x800
	sid, _, _, err := windows.LookupSID("", account)
	if err != nil {
		return err
	}
	right, err := windows.NewNTUnicodeString("SeServiceLogonRight")
	if err != nil {
		return err
	}
	lsa := windows.NewLazySystemDLL("advapi32.dll")
	var attributes windows.OBJECT_ATTRIBUTES
	var policy uintptr
	status, _, _ := lsa.NewProc("LsaOpenPolicy").Call(0, uintptr(unsafe.Pointer(&attributes)), createAccount|lookupNames, uintptr(unsafe.Pointer(&policy)))
	if status == 0 {
		status, _, _ = lsa.NewProc("LsaAddAccountRights").Call(policy, uintptr(unsafe.Pointer(sid)), uintptr(unsafe.Pointer(right)), 1)
		_, _, _ = lsa.NewProc("LsaClose").Call(policy)
	}
	if status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (systemManager) remove() error {
	if err := checkAccount(false); err != nil {
		return err
	}
	return Unregister()
}
