terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

provider "aws" {
  region = var.region
}

module "etcd" {
  source = "../module"
  config = "${path.module}/cluster.yaml"

  # The module keeps these from being destroyed, and runs `etcdgen apply` on them.
  machines  = { for name, machine in aws_instance.member : name => { id = "aws-${machine.id}", ssh_host = machine.public_ip } }
  unprotect = var.unprotect

  after = [
    aws_route.internet, aws_route53_record.member, aws_vpc_security_group_egress_rule.all,
    aws_vpc_security_group_ingress_rule.ssh, aws_vpc_security_group_ingress_rule.clients, aws_vpc_security_group_ingress_rule.members,
  ]
}

resource "aws_instance" "member" {
  # By name: with count, removing one member would shift the others.
  for_each = module.etcd.members

  ami                    = var.ami
  instance_type          = var.instance_type
  subnet_id              = aws_subnet.etcd[index(var.zones, var.member_zones[each.key])].id
  vpc_security_group_ids = [aws_security_group.member.id]
  user_data              = module.etcd.ignition[each.key]
  tags                   = { Name = "${var.name}-${each.key}" }

  metadata_options {
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  root_block_device {
    volume_type = "gp3"
    volume_size = 32
    encrypted   = true
  }

  lifecycle {
    # A change to one of these would replace or stop every member at once. They
    # apply to new machines; `etcdgen apply` updates running ones in turn.
    ignore_changes = [user_data, ami, instance_type, subnet_id]

    precondition {
      condition     = contains(var.zones, lookup(var.member_zones, each.key, ""))
      error_message = "Give ${each.key} one of zones in member_zones."
    }
    precondition {
      condition     = endswith(each.value.hostname, ".${var.dns_zone}")
      error_message = "The members' domain must lie within dns_zone."
    }
  }
}

resource "aws_route53_zone" "etcd" {
  name = var.dns_zone

  vpc {
    vpc_id = aws_vpc.etcd.id
  }
}

resource "aws_route53_record" "member" {
  for_each = module.etcd.members

  zone_id = aws_route53_zone.etcd.zone_id
  name    = each.value.hostname
  type    = "A"
  records = [aws_instance.member[each.key].private_ip]
  ttl     = 60
}

resource "aws_route53_record" "service" {
  for_each = { for record in module.etcd.dns_records : record.name => record.value... if record.type == "SRV" }

  zone_id = aws_route53_zone.etcd.zone_id
  name    = each.key
  type    = "SRV"
  records = each.value
  ttl     = 60
}
