output "members" {
  description = "Each member by name, for for_each: name, hostname, ip, mac, client_url, peer_url, and its index in the file."
  value       = { for index, member in local.members : member.name => merge(member, { index = index }) }
}

output "ignition" {
  description = "Each member's user-data, by name. By default it has no keys, and the machine waits for `etcdgen apply`."
  value       = { for member in local.members : member.name => sensitive(local.result["ignition.${member.name}"]) }
  sensitive   = true
}

output "dns_records" {
  description = "The SRV records, and an address record for each member that has an ip: name, type, ttl, value, member."
  value       = jsondecode(local.result.dns_records)
}

output "endpoints" {
  description = "The URLs that clients dial."
  value       = split(",", local.result.endpoints)
}

output "client_port" {
  description = "The port for clients."
  value       = tonumber(regex("[0-9]+$", local.members[0].client_url))
}

output "peer_port" {
  description = "The port for other members."
  value       = tonumber(regex("[0-9]+$", local.members[0].peer_url))
}

output "member_ports" {
  description = "The ports that the members must reach on one another: client, peer, and agent if one runs."
  value       = jsondecode(local.result.member_ports)
}

output "ca_cert" {
  description = "The CA certificates that clients trust, in PEM."
  value       = local.result.ca_cert
}

output "client_cert" {
  description = "The certificate of var.client, or null."
  value       = lookup(local.result, "client_cert", null)
}

output "client_key" {
  description = "The private key of var.client, or null."
  value       = lookup(local.result, "client_key", null)
  sensitive   = true
}

output "client_password" {
  description = "The password of var.client if it has `auth: password`, or null."
  value       = lookup(local.result, "client_password", null)
  sensitive   = true
}
