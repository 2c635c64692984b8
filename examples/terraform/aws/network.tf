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

  ingress {
    description = "SSH"
    protocol    = "tcp"
    from_port   = 22
    to_port     = 22
    cidr_blocks = concat(tolist(var.ssh_cidrs), [var.cidr])
  }

  ingress {
    description = "etcd clients"
    protocol    = "tcp"
    from_port   = module.etcd.client_port
    to_port     = module.etcd.client_port
    cidr_blocks = [var.cidr]
  }

  dynamic "ingress" {
    for_each = module.etcd.member_ports

    content {
      description = "etcd members, ${ingress.key} port"
      protocol    = "tcp"
      from_port   = ingress.value
      to_port     = ingress.value
      self        = true
    }
  }

  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
}
