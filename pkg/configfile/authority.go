package configfile

import "queqiao/pkg/netguard"

// readAuthority returns a server's CA certificates, from a file or written in place.
func readAuthority(o object) string {
	given := o.all("caFile", "caCertificate")
	if len(given) == 0 {
		return ""
	}
	n, read := given[0], node.setting
	if len(given) > 1 {
		given[1].failAtKey(conflict, n.key, given[1].key)
	} else if fold(n.key) == fold("caFile") {
		read = node.file
	}
	certificates, problem := netguard.ReadAuthority(read(n))
	if problem != nil {
		n.r.failAt(n.value.StartOffset, problem)
	}
	return certificates
}
