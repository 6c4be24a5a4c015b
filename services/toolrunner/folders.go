package toolrunner

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

var (
	noFoldersDir = &cause.Kind{
		Code: "no_folders_dir",
		EN:   "The server uses ${endpoint.dir}, but no toolrunner of its pool has a lasting place for folders. Start one with --folders-dir.",
		ZH:   "该服务使用了 ${endpoint.dir}，但其执行池中没有执行器可以长期保存文件夹。请在启动执行器时指定 --folders-dir。",
	}
	foldersElsewhere = &cause.Kind{
		Code: "folders_elsewhere",
		EN:   "The server's folders are on no running toolrunner, so it was not started. Start the toolrunner that has them, or restore the folder %q in a toolrunner's folders directory. To begin again with nothing, create it empty.",
		ZH:   "该服务的文件夹不在任何正在运行的执行器上，因此未启动。请启动保存它们的执行器，或把文件夹 %q 恢复到某个执行器的文件夹目录中。若要从头开始，请创建同名的空文件夹。",
	}
	folderLost = &cause.Kind{
		Code: "folder_lost",
		EN:   "This endpoint's folder is gone, so the server was not started. Restore %q in the toolrunner's folders directory. To begin again with nothing, create it empty.",
		ZH:   "此接入点的文件夹已丢失，因此未启动该服务。请把 %q 恢复到执行器的文件夹目录中。若要从头开始，请创建同名的空文件夹。",
	}
	folderFailed = &cause.Kind{
		Code: "folder_failed",
		EN:   "The toolrunner cannot make the server's folder: %s.",
		ZH:   "执行器无法创建该服务的文件夹：%s。",
	}
)

// The handicaps of a runner that lacks a server's folders.
const (
	mayMakeFolders = 1 + iota
	keepsNoFolders
)

// madeDir, in a server's directory, has an empty file for each endpoint whose folder has been made. It tells
// a lost folder from a new endpoint's, without the registry. No endpoint's id has a dot.
const madeDir = ".made"

// folders keeps what ${endpoint.dir} stands for, as <root>/<server id>/<endpoint id>. A server's folders are
// wherever its directory is: on one runner, or on all that share a root. Nothing here deletes one.
type folders struct {
	root string // empty if this runner keeps none

	mu     sync.Mutex
	claims map[string]string // by server id, until its directory has been made
}

func (f *folders) handicap(serverID string) int {
	if f.root == "" {
		return keepsNoFolders
	}
	if !isDir(filepath.Join(f.root, serverID)) {
		return mayMakeFolders
	}
	return 0
}

// ensureFolders makes a server's directory if no runner ever has. Only that needs the registry,
// and the server's first discovery does it.
func (s *Service) ensureFolders(ctx context.Context, serverID string) error {
	f := &s.folders
	switch f.handicap(serverID) {
	case 0:
		return nil
	case keepsNoFolders:
		return noFoldersDir.New()
	}
	if err := makeFolder(f.root); err != nil {
		return err
	}
	f.mu.Lock()
	if f.claims[serverID] == "" {
		f.claims[serverID] = rand.Text()
	}
	claim := f.claims[serverID]
	f.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	answer, err := s.specs.ClaimFolders(ctx, &clusterv1.ClaimFoldersRequest{ServerId: serverID, Claim: claim})
	switch {
	case f.handicap(serverID) == 0: // made meanwhile
		return nil
	case err != nil:
		return err
	case !answer.GetGranted():
		return foldersElsewhere.New(serverID)
	}
	if err := makeFolder(filepath.Join(f.root, serverID)); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.claims, serverID) // so that a directory that vanishes is not made again
	return nil
}

// endpointFolder returns the path of an endpoint's folder for a server, which exists. It makes each only once.
func (s *Service) endpointFolder(ctx context.Context, serverID, endpointID string) (string, error) {
	if err := s.ensureFolders(ctx, serverID); err != nil {
		return "", err
	}
	server := filepath.Join(s.folders.root, serverID)
	path, mark := filepath.Join(server, endpointID), filepath.Join(server, madeDir, endpointID)
	if _, err := os.Stat(mark); errors.Is(err, fs.ErrNotExist) {
		// Not MkdirAll, which would bring back a server's directory that has just vanished.
		for _, dir := range []string{path, filepath.Dir(mark)} {
			if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
				return "", explainFolder(err)
			}
		}
		if err := os.WriteFile(mark, nil, 0o600); err != nil {
			return "", explainFolder(err)
		}
	}
	if !isDir(path) {
		return "", folderLost.New(serverID + "/" + endpointID)
	}
	return path, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func makeFolder(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return explainFolder(err)
	}
	return nil
}

func explainFolder(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return folderFailed.New(err.Error())
}
