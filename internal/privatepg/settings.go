package privatepg

import "strconv"

// settings returns the server's parameters. They suit one small client on a small machine, and
// none but Throwaway's weakens what a commit promises.
func (c *cluster) settings(cfg Config, port int) []string {
	settings := []string{
		"listen_addresses=127.0.0.1", "port=" + strconv.Itoa(port), "unix_socket_directories=",
		"cluster_name=" + c.name(), "log_checkpoints=off", "jit=off",
		// A failed statement's text and row may hold a user's data.
		"log_min_error_statement=panic", "log_error_verbosity=terse",
		// Buffers stay resident once used. The system's own cache holds the rest, and gives it back.
		"shared_buffers=32MB",
		// Backups are dumps and nothing replicates, so that process and its share of the log can go.
		"wal_level=minimal", "max_wal_senders=0", "max_replication_slots=0", "max_logical_replication_workers=0",
		// Each checkpoint has every page that changes next logged whole, which wears an SD card.
		"checkpoint_timeout=30min",
	}
	if c.major >= 18 {
		settings = append(settings, "io_method=sync") // as before 18, in place of three more processes
	}
	if cfg.Throwaway {
		settings = append(settings, "fsync=off", "synchronous_commit=off", "full_page_writes=off")
	}
	return append(settings, cfg.Settings...)
}
