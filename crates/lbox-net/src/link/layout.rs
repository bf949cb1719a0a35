//! The addresses and names of a Compose project. They depend on nothing but its files.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use lbox_base::{Report, Result};
use serde::{Deserialize, Serialize};

use super::{BOX_ADDRESS, HOST_NAMES};

/// Each network is 198.19.N.0/24, between the host's address and the stand-ins.
const FIRST_SUBNET: u8 = 66;
const MAX_NETWORKS: usize = 30;
const FIRST_HOST: u8 = 2;
const MAX_STATIONS: usize = 253;
/// Older versions of Podman's name server pass on no name without a dot, so each also has this ending.
const DOMAIN: &str = ".lbox.internal";

/// A network namespace, as a project asks for it.
#[derive(Debug, Clone)]
pub struct Wish<'a> {
    pub services: Vec<String>,
    /// For each network that it is on, the names that lead to it there.
    pub networks: &'a BTreeMap<String, Vec<String>>,
    pub is_closed: bool,
}

/// A network namespace with a link to the gateway. The default is a box without Compose.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Station {
    /// Those that run in it.
    pub services: Vec<String>,
    /// One on each of its networks.
    pub addresses: Vec<Ipv4Addr>,
    /// Its link carries nothing but questions about [`Self::names`].
    pub is_closed: bool,
    /// In lower case. A service that is out of its reach has no address.
    pub names: BTreeMap<String, Vec<Ipv4Addr>>,
}

impl Station {
    /// Gives `None` for a name that is not the project's.
    pub(crate) fn look_up(&self, name: &str) -> Option<&[Ipv4Addr]> {
        let short = name.strip_suffix(DOMAIN).filter(|_| !HOST_NAMES.contains(&name));
        self.names.get(short.unwrap_or(name)).map(Vec::as_slice)
    }

    /// What its host name stands for.
    pub fn own_address(&self) -> Ipv4Addr {
        self.addresses.first().copied().unwrap_or(BOX_ADDRESS)
    }
}

pub fn lay_out(wishes: &[Wish<'_>]) -> Result<Vec<Station>> {
    let networks: BTreeSet<_> = wishes.iter().flat_map(|wish| wish.networks.keys()).collect();
    for (count, limit, what) in
        [(networks.len(), MAX_NETWORKS, "networks"), (wishes.len(), MAX_STATIONS, "services")]
    {
        if count > limit {
            return Err(Report::new(format!(
                "the project has {count} {what}, and a box has room for {limit}"
            ))
            .or_hint("name the services that you need in runServices"));
        }
    }
    let subnets: BTreeMap<_, _> = networks.into_iter().zip(FIRST_SUBNET..).collect();
    let address = |network: &String, host| Ipv4Addr::new(198, 19, subnets[network], host);
    let hosts = || wishes.iter().zip(FIRST_HOST..=u8::MAX);

    let station = |(wish, host): (&Wish<'_>, u8)| {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for (peer, peer_host) in hosts() {
            // A peer has one address for each name, however many networks the two share.
            let mut found = BTreeMap::new();
            for (network, aliases) in peer.networks {
                let reachable = wish.networks.contains_key(network).then(|| address(network, peer_host));
                // An alias with a dot may also be a name on the internet, which others still look up.
                for alias in aliases.iter().filter(|alias| reachable.is_some() || !alias.contains('.')) {
                    let first = found.entry(alias.to_ascii_lowercase()).or_insert(None);
                    *first = first.or(reachable);
                }
            }
            found.into_iter().for_each(|(name, address)| names.entry(name).or_default().extend(address));
        }
        let addresses = wish.networks.keys().map(|network| address(network, host)).collect();
        Station { services: wish.services.clone(), addresses, is_closed: wish.is_closed, names }
    };
    Ok(hosts().map(station).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::{HOST_ADDRESS, OWN_RANGE, STAND_INS};

    type Networks = BTreeMap<String, Vec<String>>;

    fn on(networks: &[&str], names: &[&str]) -> Networks {
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        networks.iter().map(|network| (network.to_string(), names.clone())).collect()
    }

    fn stations(all: &[Networks]) -> Result<Vec<Station>> {
        let wish = |networks| Wish { services: Vec::new(), networks, is_closed: false };
        lay_out(&all.iter().map(wish).collect::<Vec<_>>())
    }

    #[test]
    fn a_name_leads_to_an_address_on_a_shared_network() {
        let all =
            [on(&["a", "b"], &["App", "pool"]), on(&["a"], &["db", "db.test"]), on(&["b"], &["web", "pool"])];
        let [app, db, web]: [Station; 3] = stations(&all).unwrap().try_into().unwrap();
        assert_eq!(app.names["app"], [app.own_address()]);
        assert_eq!(db.names["app"], [app.addresses[0]]);
        assert_eq!(web.names["pool"], [app.addresses[1], web.own_address()]);
        assert_eq!(app.names["db.test"], db.addresses);
        assert!(web.names["db"].is_empty() && !web.names.contains_key("db.test"));
    }

    #[test]
    fn the_largest_project_fits_and_a_larger_one_is_refused() {
        let spread = |stations, networks: usize| -> Vec<_> {
            (0..stations).map(|index: usize| on(&[&(index % networks).to_string()], &[])).collect()
        };
        let largest = stations(&spread(MAX_STATIONS, MAX_NETWORKS)).unwrap();
        let addresses: BTreeSet<_> = largest.iter().map(Station::own_address).collect();
        assert_eq!(addresses.len(), MAX_STATIONS);
        for address in addresses {
            assert!(OWN_RANGE.contains(&address) && !STAND_INS.contains(&address) && address > HOST_ADDRESS);
        }
        assert!(stations(&spread(MAX_STATIONS + 1, 1)).unwrap_err().to_string().contains("254 services"));
        assert!(stations(&spread(40, MAX_NETWORKS + 1)).unwrap_err().to_string().contains("31 networks"));
    }
}
