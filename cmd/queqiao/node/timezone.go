package node

import (
	"strings"

	"queqiao/pkg/calendar"
)

// machineZone names the zone that TZ or else the system gives, as a name or a file's path. Package time keeps it to itself.
// UTC counts as none: it is what containers and rented machines have when nobody chose.
func machineZone(lookupEnv func(string) (string, bool), system string) string {
	name, set := lookupEnv("TZ")
	if !set {
		name = system
	}
	if _, within, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		name = within
	}
	name = strings.TrimPrefix(name, ":")
	if !strings.Contains(name, "/") || strings.HasPrefix(name, "Etc/") || calendar.Zone(name) == nil {
		return calendar.DefaultZone
	}
	return name
}
