//go:build unix

package datadir

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"queqiao/pkg/cause"
)

// RequireOwner fails if the directory is another user's, as a service's is under sudo.
// A key written there would be one that the service cannot read.
func (d Dir) RequireOwner() error {
	for _, path := range []string{d.path(secretsDir), d.path()} {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		uid := int(info.Sys().(*syscall.Stat_t).Uid)
		if uid == os.Geteuid() {
			break
		}
		name := "'#" + strconv.Itoa(uid) + "'"
		if owner, err := user.LookupId(strconv.Itoa(uid)); err == nil {
			name = owner.Username
		}
		return fmt.Errorf(cause.Translate("%s belongs to another user; run this command with `sudo -u %s`", "%s 属于其他用户，请用 `sudo -u %s` 运行此命令"), d, name)
	}
	return nil
}
