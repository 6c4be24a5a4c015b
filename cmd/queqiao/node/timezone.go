package node

import (
	"os"
	"strings"

	"queqiao/pkg/calendar"
)

// machineZone names the zone that TZ or the link at localtime gives, which package time keeps to itself.
// UTC counts as none: it is what containers and rented machines have when nobody chose.
func machineZone(lookupEnv func(string) (string, bool), localtime string) string {
	name, set := lookupEnv("TZ")
	if !set {
		name, _ = os.Readlink(localtime) // where there is no link, there is no name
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
