terraform {
  required_version = ">= 1.5"
  required_providers {
    hcloud = {
      source  = "hetznercloud/hcloud"
      version = "~> 1.45"
    }
  }
}

# The API token comes from HCLOUD_TOKEN.
provider "hcloud" {}

module "etcd" {
  source = "../module"
  config = "${path.module}/cluster.yaml"

  # The module keeps these from being destroyed, and runs `etcdgen apply` on them.
  machines  = { for name, machine in hcloud_server.member : name => { id = "hetzner-${machine.id}", ssh_host = machine.ipv4_address } }
  unprotect = var.unprotect
}

# The network takes nothing from cluster.yaml, so that no edit there can replace it.
resource "hcloud_network" "etcd" {
  name     = var.name
  ip_range = var.cidr
}

resource "hcloud_network_subnet" "etcd" {
  network_id   = hcloud_network.etcd.id
  type         = "cloud"
  network_zone = var.network_zone
  ip_range     = var.cidr
}

# It drops all else that arrives on the public interface, and does not filter the private network.
resource "hcloud_firewall" "etcd" {
  name = var.name

  rule {
    description = "SSH"
    direction   = "in"
    protocol    = "tcp"
    port        = "22"
    source_ips  = var.ssh_cidrs
  }
}

# No two members share a physical host.
resource "hcloud_placement_group" "etcd" {
  name = var.name
  type = "spread"
}

resource "hcloud_server" "member" {
  # By name: with count, removing one member would shift the others.
  for_each = module.etcd.members

  name               = "${var.name}-${each.key}"
  location           = var.location
  server_type        = var.server_type
  image              = var.snapshot_id
  placement_group_id = hcloud_placement_group.etcd.id
  firewall_ids       = [hcloud_firewall.etcd.id]
  user_data          = module.etcd.ignition[each.key]

  network {
    # Through the subnet, which must exist first.
    network_id = hcloud_network_subnet.etcd.network_id
    # Without this, every plan would detach the network and attach it again.
    alias_ips = []
  }

  lifecycle {
    # A change to one of these would replace, restart or disconnect every member at once.
    # They apply to new machines; `etcdgen apply` updates running ones in turn.
    ignore_changes = [user_data, image, server_type, location, network]
  }
}
