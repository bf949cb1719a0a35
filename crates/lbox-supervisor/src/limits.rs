//! A Plan's limits, and what the supervisor has to tell about them.

use lbox_base::{Report, Result};
use lbox_limits::{Cgroup, DEV_CONTAINER, Incidents, Limiter, Meter, Tenant};
use lbox_plan::Plan;
use lbox_runtime::container::Init;

use crate::compose::Conductor;
use crate::engine::Engine;
use crate::process::Log;

#[derive(Debug)]
pub(crate) struct Limits {
    /// Its tenants are the dev container, and then the siblings in the Plan's order.
    pub limiter: Limiter,
    kills: u64,
    logged: Incidents,
    told: Incidents,
}

impl Limits {
    pub fn new(cgroup: Result<Cgroup>, plan: &Plan, notices: &mut Vec<String>) -> Result<Self> {
        let tenants = plan.containers().map(|(service, kernel)| Tenant {
            service: service.map(Into::into),
            limits: kernel.resources.clone(),
        });
        let limiter = Limiter::new(cgroup, plan.caps.clone(), tenants.collect(), notices)?;
        Ok(Self { limiter, kills: 0, logged: Incidents::default(), told: Incidents::default() })
    }

    pub fn heed_alarm(&mut self, log: &mut Log) {
        let kills = self.limiter.oom_kills();
        if std::mem::replace(&mut self.kills, kills) != kills {
            self.log_news(log);
        }
    }

    fn log_news(&mut self, log: &mut Log) {
        self.limiter.news(&mut self.logged).iter().for_each(|report| log.say(&report.message));
    }

    /// What no command has been told yet.
    pub fn untold(&mut self, log: &mut Log) -> Vec<Report> {
        self.log_news(log);
        self.limiter.news(&mut self.told)
    }

    pub fn meter(&self, own: &Init, engine: Option<&Engine>, conductor: Option<&Conductor>) -> Meter {
        self.limiter.meter(|tenant| {
            let inits = match tenant {
                DEV_CONTAINER => [Some(own), engine.and_then(Engine::init)],
                _ => [conductor.and_then(|conductor| conductor.init(tenant)), None],
            };
            inits.into_iter().flatten().map(|init| init.pid.as_raw_pid()).collect()
        })
    }
}
