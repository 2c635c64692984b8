variable "ami" {
  description = "The image of new members: the region's AMI of the os in cluster.yaml."
  type        = string
}

variable "ssh_cidrs" {
  description = "The IPv4 networks from which SSH is allowed, such as [\"203.0.113.7/32\"]."
  type        = set(string)
}

variable "dns_zone" {
  description = "The private zone to make. cluster.yaml's domain lies in it."
  type        = string
  default     = "etcd.example.internal"
}

variable "name" {
  description = "What the resources are tagged with."
  type        = string
  default     = "etcd"
}

variable "region" {
  description = "AWS's name for the region."
  type        = string
  default     = "eu-central-1"
}

variable "zones" {
  description = "The letters of the availability zones, each of which gets a subnet."
  type        = list(string)
  default     = ["a", "b", "c"]
}

variable "member_zones" {
  description = "The zone of each member's next machine. The cluster outlives a zone that has fewer than half of the members."
  type        = map(string)
  default     = { etcd-1 = "a", etcd-2 = "b", etcd-3 = "c" }
}

variable "cidr" {
  description = "The VPC's addresses."
  type        = string
  default     = "10.20.0.0/16"
}

variable "instance_type" {
  description = "The size of new members."
  type        = string
  default     = "m6i.large"
}

variable "unprotect" {
  description = "The one member whose machine this run may replace, such as etcd-2."
  type        = string
  default     = null
}
