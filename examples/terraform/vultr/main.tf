terraform {
  required_version = ">= 1.5"
  required_providers {
    vultr = {
      source  = "vultr/vultr"
      version = "~> 2.19"
    }
  }
}

# The API key comes from VULTR_API_KEY.
provider "vultr" {}

module "etcd" {
  source = "../module"
  config = "${path.module}/cluster.yaml"

  # The module keeps these from being destroyed, and runs `etcdgen apply` on them.
  machines  = { for name, machine in vultr_instance.member : name => { id = "vultr-${machine.id}", ssh_host = machine.main_ip } }
  after     = [vultr_firewall_rule.ssh, vultr_firewall_rule.etcd, vultr_dns_record.member]
  unprotect = var.unprotect
}

# The network takes nothing from cluster.yaml, so that no edit there can replace it.
resource "vultr_vpc" "etcd" {
  description    = var.name
  region         = var.region
  v4_subnet      = cidrhost(var.cidr, 0)
  v4_subnet_mask = tonumber(split("/", var.cidr)[1])
}

# A firewall group drops what no rule allows: here, all but SSH, and the members' ports within the VPC.
resource "vultr_firewall_group" "etcd" {
  description = var.name
}

resource "vultr_firewall_rule" "ssh" {
  for_each = var.ssh_cidrs

  firewall_group_id = vultr_firewall_group.etcd.id
  protocol          = "tcp"
  ip_type           = "v4"
  subnet            = cidrhost(each.key, 0)
  subnet_size       = tonumber(split("/", each.key)[1])
  port              = "22"
}

resource "vultr_firewall_rule" "etcd" {
  for_each = module.etcd.member_ports

  firewall_group_id = vultr_firewall_group.etcd.id
  protocol          = "tcp"
  ip_type           = "v4"
  subnet            = vultr_vpc.etcd.v4_subnet
  subnet_size       = vultr_vpc.etcd.v4_subnet_mask
  port              = tostring(each.value)
  notes             = "etcd ${each.key}"

  lifecycle {
    # An old port stays open until `etcdgen apply` has moved every member off it.
    create_before_destroy = true
  }
}

resource "vultr_instance" "member" {
  # By name: with count, removing one member would shift the others.
  for_each = module.etcd.members

  label             = "${var.name}-${each.key}"
  hostname          = each.key
  region            = var.region
  plan              = var.plan
  snapshot_id       = var.snapshot_id
  vpc_ids           = [vultr_vpc.etcd.id]
  firewall_group_id = vultr_firewall_group.etcd.id
  user_data         = module.etcd.ignition[each.key]

  lifecycle {
    # A change to one of these would replace or restart every member at once.
    # They apply to new machines; `etcdgen apply` updates running ones in turn.
    ignore_changes = [user_data, snapshot_id, os_id, plan]

    precondition {
      condition     = var.dns_zone == "" || endswith(each.value.hostname, ".${var.dns_zone}")
      error_message = "With dns_zone, the members' domain must lie within it."
    }
  }
}

resource "vultr_dns_record" "member" {
  for_each = { for name, member in module.etcd.members : name => member if var.dns_zone != "" }

  domain = var.dns_zone
  name   = trimsuffix(each.value.hostname, ".${var.dns_zone}")
  type   = "A"
  data   = vultr_instance.member[each.key].internal_ip
  ttl    = 60

  lifecycle {
    # Vultr reports -1 for a record that has no priority, which every plan would try to undo.
    ignore_changes = [priority]
  }
}

resource "vultr_dns_record" "service" {
  for_each = { for record in module.etcd.dns_records : "${record.name} ${record.member}" => record if record.type == "SRV" && var.dns_zone != "" }

  domain   = var.dns_zone
  name     = trimsuffix(each.value.name, ".${var.dns_zone}")
  type     = "SRV"
  priority = 0
  data     = "0 ${each.value.port} ${each.value.target}"
  ttl      = each.value.ttl
}
