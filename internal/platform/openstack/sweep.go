package openstack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// volumePatience is for how many paces a sweep waits for a volume that Cinder is working on, before it says so.
const volumePatience = 120

// sweeper removes parts of one owner.
type sweeper struct {
	*cloud
	owner string
	// serverGone says that the owner's server is known to be gone, so that any which looks like it is somebody else's.
	serverGone bool
	// spared says in words what stays and why, by ID.
	spared map[string]string
	// stuck has the problems of the parts that cannot go, by ID. They hold up none of the others.
	stuck map[string]error
}

func (c *cloud) newSweeper(owner string) *sweeper {
	return &sweeper{cloud: c, owner: owner, spared: map[string]string{}, stuck: map[string]error{}}
}

func (d *driver) Sweep(ctx context.Context, remains platform.Remains) (string, error) {
	p, err := d.connect(ctx)
	if err != nil {
		return "", err
	}
	leftBehind, err := p.sweep(ctx, remains)
	if err != nil {
		return "", err
	}
	return leftBehind, p.removeInheritedImage(ctx, remains.Image)
}

// sweep removes only what carries the owner, whatever IDs it is given, because a status can be edited.
func (c *cloud) sweep(ctx context.Context, remains platform.Remains) (leftBehind string, err error) {
	owned, err := c.partsOf(ctx, remains.Owner)
	if err != nil {
		return "", err
	}
	s := c.newSweeper(remains.Owner)
	s.serverGone = remains.Listed
	doomed := &parts{owner: remains.Owner}
	for _, volume := range owned.volumes {
		switch {
		case owned.isKeptRoot(&volume, remains):
		case remains.Covers(volume.ID):
			doomed.volumes = append(doomed.volumes, volume)
		default:
			s.spared[volume.ID] = volumeInWords(volume.ID) + " has the server's owner but is not on its record"
		}
	}
	for _, port := range owned.ports {
		if remains.Covers(port.ID) {
			doomed.ports = append(doomed.ports, port)
		} else {
			s.spared[port.ID] = "the port " + port.ID + " has the server's owner but is not on its record"
		}
	}
	if err := s.remove(ctx, doomed); err != nil || len(s.spared) == 0 {
		return "", err
	}
	return strings.Join(sortedValues(s.spared), "; ") + "; delete what nobody needs", nil
}

func (o *parts) isKeptRoot(volume *volumes.Volume, remains platform.Remains) bool {
	return remains.KeepSystemDisk && o.roleOf(volume.Name) == roleRoot
}

// discardUnused removes the parts that are not to be kept, unless another server has them.
func (c *cloud) discardUnused(ctx context.Context, all, kept *parts) error {
	isKept := func(found port) bool {
		return slices.ContainsFunc(kept.ports, func(k port) bool { return k.ID == found.ID })
	}
	return c.newSweeper(all.owner).remove(ctx, &parts{
		owner:   all.owner,
		volumes: slices.DeleteFunc(slices.Clone(all.volumes), func(volume volumes.Volume) bool { return kept.hasVolume(volume.ID) }),
		ports:   slices.DeleteFunc(slices.Clone(all.ports), isKept),
	})
}

// remove returns when each part is gone, spared or stuck. The volumes come first, because the root is the fence: once it
// is gone no server can come, and if one has come, the ports are its.
func (s *sweeper) remove(ctx context.Context, doomed *parts) error {
	if err := s.removeVolumes(ctx, doomed); err != nil {
		return err
	}
	for i := range doomed.ports {
		if err := s.removePort(ctx, &doomed.ports[i]); err != nil {
			return err
		}
	}
	return errors.Join(sortedValues(s.stuck)...)
}

func (s *sweeper) removeVolumes(ctx context.Context, doomed *parts) error {
	current := &parts{owner: s.owner, volumes: doomed.volumes}
	return s.await(ctx, "waiting for the volumes to go", func(paces int) (done bool, err error) {
		if paces > 0 {
			if err := s.readVolumes(ctx, current); err != nil {
				return false, err
			}
		}
		done = true
		for _, volume := range current.volumes {
			if !doomed.hasVolume(volume.ID) || s.isSettled(volume.ID) {
				continue
			}
			if err := s.advance(ctx, &volume, paces); err != nil {
				return false, err
			}
			done = done && s.isSettled(volume.ID)
		}
		return done, nil
	})
}

func (s *sweeper) isSettled(id string) bool { return s.spared[id] != "" || s.stuck[id] != nil }

// advance takes a volume one step towards its end.
func (s *sweeper) advance(ctx context.Context, volume *volumes.Volume, paces int) error {
	holder, err := s.holderOf(ctx, volume, holderPatience)
	if err != nil {
		return err
	}
	if holder != nil {
		return s.spareFor(holder, volume.ID, volumeInWords(volume.ID))
	}

	switch {
	case volume.Status == volumeAvailable || volume.Status == volumeFailed:
		return s.deleteVolume(ctx, volume)
	case isHeld(volume):
		s.stuck[volume.ID] = volumeStuck(volume, "no server has it; have the cloud's operators reset it")
	case strings.HasPrefix(volume.Status, volumeFailed):
		s.stuck[volume.ID] = volumeStuck(volume, "Cinder has given up on it; have the cloud's operators reset it")
	case paces >= volumePatience:
		s.stuck[volume.ID] = problem.Transient("VolumeBusy", "the volume %s is still %s; its removal goes on", volume.ID, volume.Status)
	}
	return nil
}

// deleteVolume never takes the volume's snapshots with it, because they are somebody's.
func (s *sweeper) deleteVolume(ctx context.Context, volume *volumes.Volume) error {
	err := volumes.Delete(ctx, s.volume, volume.ID, volumes.DeleteOpts{}).ExtractErr()
	if err == nil || isGone(err) {
		return nil
	}
	if !isRefusal(err) {
		return explain("deleting the volume "+volume.ID, err)
	}
	// Cinder gives one answer for a snapshot and for a state that has changed since it was read.
	seen := volume.Status
	if err := s.refresh(ctx, volume); err != nil {
		return err
	}
	if volume.Status == seen {
		s.stuck[volume.ID] = volumeStuck(volume, "Cinder refuses: "+answerOf(err).message+"; delete any snapshot of it")
	}
	return nil
}

func volumeStuck(volume *volumes.Volume, why string) error {
	return problem.Config("VolumeStuck", "the volume %s is %s and cannot be deleted: %s. To keep it instead, remove its metadata %s",
		volume.ID, volume.Status, why, keyOwner)
}

func (s *sweeper) removePort(ctx context.Context, doomed *port) error {
	holder, err := s.getServer(ctx, doomed.DeviceID)
	if err != nil {
		return err
	}
	if holder != nil {
		return s.spareFor(holder, doomed.ID, "the port "+doomed.ID)
	}
	err = ports.Delete(ctx, s.network, doomed.ID).ExtractErr()
	if isGone(err) {
		return nil
	}
	return explain("deleting the port "+doomed.ID, err)
}

// spareFor leaves a part to the server that has it. If that is the owner's own, it is too early for any sweep.
func (s *sweeper) spareFor(holder *server, id, part string) error {
	if !s.serverGone && holder.isMadeFor(s.owner) {
		return problem.Transient(reasonServerBusy, "%s is held by the server %s, which is %s", part, holder.ID, holder.Status)
	}
	s.spared[id] = fmt.Sprintf("%s is now that of the server %s (%s)", part, holder.Name, holder.ID)
	return nil
}

func sortedValues[V any](byID map[string]V) []V {
	var values []V
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		values = append(values, byID[id])
	}
	return values
}
