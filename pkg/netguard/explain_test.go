package netguard

import (
	"net"
	"os"
	"syscall"
	"testing"
)

func TestALackOfDescriptorsIsNotBlamedOnThePeer(t *testing.T) {
	dial := &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("socket", syscall.EMFILE)}
	for _, err := range []error{dial, &net.DNSError{Err: dial.Error()}} {
		if got := Explain(err); !NoDescriptors.Is(got) {
			t.Errorf("%v was explained as %v", err, got)
		}
	}
}
