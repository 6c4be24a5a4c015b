//go:build unix

package node

import "os"

func systemZone() string {
	path, _ := os.Readlink("/etc/localtime") // where there is no link, there is no name
	return path
}
