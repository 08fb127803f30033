//! An installation made ready for questions, and the five gates themselves.
//!
//! All that depends only on the configuration and the tool is worked out at load.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::answer::{Answer, Answers, GateOutcome, Reason, Rejected, Simulation};
use super::spec::{
    Configuration, DataClass, Enforcement, GatesFile, Model, ModelCapability, ModelCriteria, Tool,
    User, Zone,
};

pub(crate) struct Installation {
    /// In the order of their names.
    pub(super) tools: Vec<RegisteredTool>,
    pub(super) configurations: HashMap<String, ReadyConfiguration>,
    /// Only those that are enabled.
    pub(super) users: HashMap<String, User>,
    pub(super) model_zones: HashMap<String, Zone>,
    enforcement: Enforcement,
}

pub(super) struct RegisteredTool {
    pub name: String,
    pub is_disabled: bool,
    pub requires_admin: bool,
    pub needs_approval: bool,
    class: DataClass,
}

pub(super) struct ReadyConfiguration {
    allowed_groups: BTreeSet<String>,
    /// For each tool, the answer of the checks that depend on the configuration.
    pub tools: Vec<Answer>,
    pub context_class: Option<DataClass>,
    pub has_criteria: bool,
    pub routing: Answer,
    rejected: BTreeMap<String, Rejected>,
    /// The effective zone, and that of the fallbacks alone.
    zone: Zone,
    fallback_zone: Zone,
}

impl ReadyConfiguration {
    pub fn access(&self, actor: Option<&User>) -> Answer {
        let may_enter = |user: &User| user.admin || !user.groups.is_disjoint(&self.allowed_groups);
        if self.allowed_groups.is_empty() || actor.is_some_and(may_enter) {
            return Answer::PERMITTED;
        }
        Answer::refused(Reason::GroupRestricted)
    }
}

/// Who asks, and under which configuration.
#[derive(Clone, Copy)]
pub(super) struct Session<'a> {
    pub configuration: &'a ReadyConfiguration,
    access: Answer,
    is_admin: bool,
}

impl<'a> Session<'a> {
    pub fn new(configuration: &'a ReadyConfiguration, actor: Option<&User>) -> Self {
        let is_admin = actor.is_some_and(|user| user.admin);
        Self { configuration, access: configuration.access(actor), is_admin }
    }
}

impl Installation {
    pub(super) fn new(spec: &GatesFile) -> Self {
        let tools = spec.tools.iter().map(|(name, tool)| RegisteredTool {
            name: name.clone(),
            is_disabled: !tool.enabled
                || spec.disabled_tool_groups.iter().any(|group| group.value == tool.group),
            requires_admin: tool.requires_admin,
            needs_approval: tool.needs_approval(),
            class: tool.class(),
        });
        let configurations = spec.configurations.iter();
        let users = spec.users.iter().filter(|(_, user)| user.enabled);
        Self {
            tools: tools.collect(),
            configurations: configurations
                .map(|(name, it)| (name.clone(), spec.ready(it)))
                .collect(),
            users: users.map(|(name, user)| (name.clone(), user.clone())).collect(),
            model_zones: spec
                .models
                .iter()
                .map(|(name, it)| (name.clone(), spec.zone_of(it)))
                .collect(),
            enforcement: spec.data_class_enforcement,
        }
    }

    /// Asks all five gates about one call. Gives nothing for an unknown configuration.
    pub fn simulate(
        &self,
        configuration: &str,
        tool: &str,
        user: Option<&str>,
    ) -> Option<Simulation<'_>> {
        let configuration = self.configurations.get(configuration)?;
        let (actor, tool) = (user.and_then(|name| self.users.get(name)), self.place_of(tool));
        Some(Simulation {
            answers: self.ask(Session::new(configuration, actor), tool, None),
            is_actor_resolved: actor.is_some(),
            zone: configuration.zone,
            tool_class: tool.map(|place| self.tools[place].class),
            context_class: configuration.context_class,
            rejected: &configuration.rejected,
        })
    }

    pub fn configuration_names(&self) -> BTreeSet<&str> {
        self.configurations.keys().map(String::as_str).collect()
    }

    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(|tool| tool.name.as_str())
    }

    pub(super) fn place_of(&self, tool: &str) -> Option<usize> {
        self.tools.binary_search_by(|known| known.name.as_str().cmp(tool)).ok()
    }

    /// `tool` is a place among the tools. `serving` is the zone of the model that criteria chose.
    #[inline]
    pub(super) fn ask(
        &self,
        session: Session,
        tool: Option<usize>,
        serving: Option<Zone>,
    ) -> Answers {
        let Session { configuration, access, is_admin } = session;
        let tool = tool.map(|place| (&self.tools[place], configuration.tools[place]));
        let tool_gate = match tool {
            None => Answer::refused(Reason::NotRegistered),
            Some((tool, _)) if tool.is_disabled => Answer::refused(Reason::ToolDisabled),
            Some((tool, _)) if tool.requires_admin && !is_admin => {
                Answer::refused(Reason::RequiresAdmin)
            }
            Some((_, by_configuration)) => by_configuration,
        };
        let approval = if tool.is_some_and(|(tool, _)| tool.needs_approval) {
            Answer { outcome: GateOutcome::Required, reason: Some(Reason::ApprovalBound) }
        } else {
            Answer::PERMITTED
        };
        let context = self.input_context(configuration, serving);
        Answers([access, tool_gate, context, configuration.routing, approval])
    }

    #[inline]
    pub(super) fn input_context(&self, of: &ReadyConfiguration, serving: Option<Zone>) -> Answer {
        let zone = serving.map_or(of.zone, |own| own.max(of.fallback_zone));
        of.context_class.map_or(Answer::PERMITTED, |class| {
            ceiling_check(class, zone, self.enforcement, Reason::ContextAboveCeiling)
        })
    }
}

fn ceiling_check(class: DataClass, zone: Zone, enforcement: Enforcement, reason: Reason) -> Answer {
    match enforcement {
        _ if class <= zone.ceiling() => Answer::PERMITTED,
        Enforcement::Enforce => Answer::refused(reason),
        Enforcement::Observe => Answer { outcome: GateOutcome::Observed, reason: Some(reason) },
    }
}

impl GatesFile {
    fn zone_of(&self, model: &Model) -> Zone {
        let provider = model.provider.as_ref().and_then(|name| self.providers.get(&name.value));
        provider.map(|provider| provider.trust_zone).unwrap_or_default()
    }

    fn own_zone(&self, configuration: &Configuration) -> Zone {
        let model = configuration.model.as_ref().and_then(|name| self.models.get(&name.value));
        model.map(|model| self.zone_of(model)).unwrap_or_default()
    }

    fn ready(&self, configuration: &Configuration) -> ReadyConfiguration {
        let fallback_zones = configuration.fallbacks.iter().map(|name| {
            self.configurations.get(&name.value).map(|it| self.own_zone(it)).unwrap_or_default()
        });
        let fallback_zone = fallback_zones.max().unwrap_or(Zone::Local);
        let zone = self.own_zone(configuration).max(fallback_zone);
        let tool_gate = |(name, tool): (&String, &Tool)| {
            if !configuration.offers(name, tool) {
                return Answer::refused(Reason::ConfigurationGroup);
            }
            let mode = if tool.remote { Enforcement::Enforce } else { self.data_class_enforcement };
            ceiling_check(tool.class(), zone, mode, Reason::ToolAboveCeiling)
        };
        let (routing, rejected) = self.route(configuration);
        ReadyConfiguration {
            allowed_groups: configuration.allowed_groups.clone(),
            tools: self.tools.iter().map(tool_gate).collect(),
            context_class: configuration.context_class(),
            has_criteria: configuration.criteria.is_some(),
            routing: routing.map_or(Answer::PERMITTED, Answer::refused),
            rejected,
            zone,
            fallback_zone,
        }
    }

    fn route(&self, configuration: &Configuration) -> (Option<Reason>, BTreeMap<String, Rejected>) {
        let Some(criteria) = &configuration.criteria else {
            return (configuration.model.is_none().then_some(Reason::NoModel), BTreeMap::new());
        };
        let active = || self.models.iter().filter(|(_, model)| model.active);
        let rejected: BTreeMap<_, _> = active()
            .filter_map(|(name, model)| Some((name.clone(), self.rejection(model, criteria)?)))
            .collect();
        let refusal = match active().count() {
            0 => Some(Reason::EmptyCatalogue),
            count => (count == rejected.len()).then_some(Reason::NoEligibleModel),
        };
        (refusal, rejected)
    }

    fn rejection(&self, model: &Model, criteria: &ModelCriteria) -> Option<Rejected> {
        let provider = model.provider.as_ref().and_then(|name| self.providers.get(&name.value));
        let adapter = provider.and_then(|provider| provider.adapter_type.as_ref());
        let checks = [
            (!model.capabilities.is_superset(&criteria.capabilities), Rejected::CapabilityMissing),
            (
                !criteria.adapter_types.is_empty()
                    && !adapter.is_some_and(|adapter| criteria.adapter_types.contains(adapter)),
                Rejected::AdapterNotAllowed,
            ),
            (model.context_length < criteria.min_context_length, Rejected::ContextTooSmall),
            (
                criteria.max_cost_input > 0 && model.cost_input > criteria.max_cost_input,
                Rejected::CostAboveLimit,
            ),
            (
                self.operation_capability_enforcement == Enforcement::Enforce
                    && !model.capabilities.is_empty()
                    && !model.capabilities.contains(&ModelCapability::Tools),
                Rejected::OperationCapabilityMissing,
            ),
        ];
        checks.into_iter().find_map(|(fails, why)| fails.then_some(why))
    }
}
