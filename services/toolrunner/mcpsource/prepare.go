package mcpsource

// Prepare implements source.Preparer. It begins to open the session, which for a command starts the child.
func (s *Source) Prepare() {
	if o := s.shared.current.Load(); o == nil || o.ended() {
		s.shared.replace(o)
	}
	if remote, ok := s.dialer.(*Remote); ok {
		remote.Client.ExpectCalls()
	}
}
