package cli

import (
	"strings"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/poolforge/poolforge/internal/hub"
)

// platformsByName are the values of --platform.
var platformsByName = map[string]*hub.Kind{"vsphere": hub.VSphere, "openstack": hub.OpenStack}

// onlyOn is the annotation of a flag that belongs to one platform.
const onlyOn = "platform"

func (i *initializer) bindAnswers(cmd *cobra.Command) {
	a := &i.answers
	flags := cmd.Flags()
	flags.StringVar(&a.Name, "name", "", "The pool's name; defaults to the NodePool's")
	flags.StringVar(&a.InfraEnv, "infraenv", "", "The InfraEnv whose ISO the VMs boot")
	flags.StringArrayVar(&a.Labels, "label", nil, "A label for the Agents, as key=value; may be repeated")
	flags.StringVar(&a.Secret, "secret", "", "The Secret with the credentials, as NAME or NAMESPACE/NAME")
	flags.StringVar(&i.platform, "platform", "", "vsphere or openstack; defaults to that of the Secret")
	flags.StringVar(&a.Network, "network", "", "The VMs' network")
	flags.Int32Var(&a.DiskGiB, "disk-gib", 0, "The system disk in GiB; defaults to the CRD's")
	names := cobra.FixedCompletions([]string{"openstack", "vsphere"}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("platform", names))

	var vsphere, openstack pflag.FlagSet
	vsphere.StringVar(&a.VSphere.Datacenter, "datacenter", "", "The datacenter")
	vsphere.StringVar(&a.VSphere.ResourcePool, "resource-pool", "", "The resource pool or cluster")
	vsphere.StringVar(&a.VSphere.Datastore, "datastore", "", "The datastore or datastore cluster for disks")
	vsphere.StringVar(&a.VSphere.ISODatastore, "iso-datastore", "", "The datastore for ISOs")
	vsphere.StringVar(&a.VSphere.Folder, "folder", "", "The VM folder; defaults to the HostedCluster's name")
	vsphere.Int32Var(&a.VSphere.CPUs, "cpus", 0, "Virtual CPUs; defaults to the CRD's")
	vsphere.Int32Var(&a.VSphere.MemoryMiB, "memory-mib", 0, "Memory in MiB; defaults to the CRD's")
	addPlatformFlags(flags, "vsphere", &vsphere)

	openstack.StringVar(&a.OpenStack.Cloud, "cloud", "", "The entry of the Secret's clouds.yaml")
	openstack.StringVar(&a.OpenStack.Region, "region", "", "The region")
	openstack.StringVar(&a.OpenStack.Flavor, "flavor", "", "The flavor")
	openstack.StringArrayVar(&a.OpenStack.SecurityGroups, "security-group", nil, "A security group; may be repeated")
	openstack.StringVar(&a.OpenStack.AvailabilityZone, "availability-zone", "", "Nova's zone; unset leaves it to Nova")
	openstack.StringVar(&a.OpenStack.VolumeType, "volume-type", "", "The root volume's type; unset leaves it to Cinder")
	addPlatformFlags(flags, "openstack", &openstack)
}

func addPlatformFlags(flags *pflag.FlagSet, platform string, own *pflag.FlagSet) {
	own.VisitAll(func(flag *pflag.Flag) {
		flag.Usage = platforms[platformsByName[platform]].product + ": " + flag.Usage
		flag.Annotations = map[string][]string{onlyOn: {platform}}
		flags.AddFlag(flag)
	})
}

// settlePlatform takes the platform from --platform, or from a flag that only one has. No flag is ever ignored.
func (i *initializer) settlePlatform(flags *pflag.FlagSet) (err error) {
	chosen := strings.ToLower(strings.TrimSpace(i.platform))
	if chosen != "" && platformsByName[chosen] == nil {
		return exitf(exitUsage, "there is no platform %q; choose vsphere or openstack", i.platform)
	}
	chosenBy := "--platform " + chosen
	flags.Visit(func(flag *pflag.Flag) {
		for _, platform := range flag.Annotations[onlyOn] {
			if chosen == "" {
				chosen = platform
				chosenBy = "--" + flag.Name
			}
			if platform != chosen {
				err = exitf(exitUsage, "--%s and %s are for different platforms; leave out one of them", flag.Name, chosenBy)
			}
		}
	})
	i.answers.Kind = platformsByName[chosen]
	return err
}

// completeNodePool offers nothing if the hub cannot be read, because a shell has no place for an error.
func (i *initializer) completeNodePool(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	i.requestTimeout = completionTimeout
	var list hypershift.NodePoolList
	if len(args) > 0 || i.connect() != nil || i.client.List(cmd.Context(), &list, i.scope()) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	for n := range list.Items {
		names = append(names, list.Items[n].Name)
	}
	return beginningWith(typed, names), cobra.ShellCompDirectiveNoFileComp
}
