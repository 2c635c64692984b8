# The VPC and its subnets take nothing from cluster.yaml, so that no edit there can replace them.
resource "aws_vpc" "etcd" {
  cidr_block           = var.cidr
  enable_dns_hostnames = true
  tags                 = { Name = var.name }
}

resource "aws_subnet" "etcd" {
  count = length(var.zones)

  vpc_id            = aws_vpc.etcd.id
  availability_zone = "${var.region}${var.zones[count.index]}"
  cidr_block        = cidrsubnet(var.cidr, 8, count.index)
  # For SSH, and to pull etcd's image without a NAT gateway.
  map_public_ip_on_launch = true
}

resource "aws_internet_gateway" "etcd" {
  vpc_id = aws_vpc.etcd.id
}

resource "aws_route" "internet" {
  route_table_id         = aws_vpc.etcd.main_route_table_id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.etcd.id
}

# A public address leads to the private one here, so this group is what keeps
# the internet from etcd's ports.
resource "aws_security_group" "member" {
  vpc_id = aws_vpc.etcd.id
}

resource "aws_vpc_security_group_egress_rule" "all" {
  security_group_id = aws_security_group.member.id
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
}

resource "aws_vpc_security_group_ingress_rule" "ssh" {
  for_each = setunion(var.ssh_cidrs, [var.cidr])

  description       = "SSH"
  security_group_id = aws_security_group.member.id
  ip_protocol       = "tcp"
  from_port         = 22
  to_port           = 22
  cidr_ipv4         = each.key
}

# Each port has a rule of its own, so that an old one stays open until `etcdgen apply` has moved every member off it.
resource "aws_vpc_security_group_ingress_rule" "clients" {
  for_each = toset([tostring(module.etcd.client_port)])

  description       = "etcd clients"
  security_group_id = aws_security_group.member.id
  ip_protocol       = "tcp"
  from_port         = each.key
  to_port           = each.key
  cidr_ipv4         = var.cidr

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_vpc_security_group_ingress_rule" "members" {
  for_each = toset([for port in module.etcd.member_ports : tostring(port)])

  description                  = "etcd members"
  security_group_id            = aws_security_group.member.id
  ip_protocol                  = "tcp"
  from_port                    = each.key
  to_port                      = each.key
  referenced_security_group_id = aws_security_group.member.id

  lifecycle {
    create_before_destroy = true
  }
}
