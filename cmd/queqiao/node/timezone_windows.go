package node

import "github.com/thlib/go-timezone-local/tzlocal"

func systemZone() string {
	name, _ := tzlocal.LocalTZ() // empty for a zone that has no IANA name
	return name
}
