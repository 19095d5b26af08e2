package vsphere

import (
	"context"
	"errors"
	"path"
	"regexp"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

// diskPart matches the end of the name of a file that belongs to a disk's descriptor, such as its extent.
var diskPart = regexp.MustCompile(`(-digest)?(-(flat|delta|sesparse|ctk|rdm|rdmp))?\.vmdk$`)

// listDisks returns the descriptor of every disk that has a file in a directory or below it.
// The search is by name, because one for disks passes over any that the host cannot open.
func (s *Session) listDisks(ctx context.Context, directory File) ([]string, error) {
	started, err := methods.SearchDatastoreSubFolders_Task(ctx, s.vim, &types.SearchDatastoreSubFolders_Task{
		This:          directory.Datastore.browser,
		DatastorePath: directory.String(),
		SearchSpec:    &types.HostDatastoreBrowserSearchSpec{MatchPattern: []string{"*.vmdk"}},
	})
	if err != nil {
		return nil, err
	}
	result, err := s.tasks.wait(ctx, started.Returnval, relaxed)
	if err != nil {
		return nil, err
	}
	folders, ok := result.(types.ArrayOfHostDatastoreBrowserSearchResults)
	if !ok {
		return nil, errors.New("the search gave no result")
	}
	var disks []string
	for _, folder := range folders.HostDatastoreBrowserSearchResults {
		folderPath := spelledLike(directory, parsePath(folder.FolderPath).Path)
		for _, entry := range folder.File {
			descriptor := diskPart.ReplaceAllString(entry.GetFileInfo().Path, ".vmdk")
			disks = append(disks, File{Datastore: directory.Datastore, Path: path.Join(folderPath, descriptor)}.String())
		}
	}
	return disks, nil
}

// spelledLike gives a folder that a search has found the top directory of the search. On vSAN, the answer may have
// the name of a namespace that was asked for by its UUID.
func spelledLike(searched File, found string) string {
	top, _ := searched.namespace()
	_, rest, _ := strings.Cut(found, "/")
	return path.Join(top.Path, rest)
}
