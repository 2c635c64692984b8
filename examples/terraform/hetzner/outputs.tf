output "endpoints" {
  description = "The URLs that clients in the private network dial."
  value       = module.etcd.endpoints
}

output "public_ips" {
  description = "Each member's public address."
  value       = { for name, machine in hcloud_server.member : name => machine.ipv4_address }
}
