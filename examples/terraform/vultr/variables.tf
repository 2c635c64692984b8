variable "dns_zone" {
  description = "For DNS records: a zone that Vultr serves already, and that cluster.yaml's domain lies in, such as example.com."
  type        = string
  default     = ""
}

variable "ssh_cidrs" {
  description = "The IPv4 networks from which SSH is allowed, such as [\"203.0.113.7/32\"]."
  type        = set(string)
}

variable "snapshot_id" {
  description = "The image of new members: a snapshot made from Fedora CoreOS's own raw image for Vultr."
  type        = string
}

variable "name" {
  description = "What the resources are labelled with."
  type        = string
  default     = "etcd"
}

variable "region" {
  description = "Vultr's name for the region."
  type        = string
  default     = "ams"
}

variable "cidr" {
  description = "The VPC's addresses."
  type        = string
  default     = "10.20.0.0/24"
}

variable "plan" {
  description = "The size of new members."
  type        = string
  default     = "vc2-2c-4gb"
}

variable "unprotect" {
  description = "The one member whose machine this run may replace, such as etcd-2."
  type        = string
  default     = null
}
