//! SQL for callers that are not async, with the habits that DuckDB's users have.
//!
//! Names match in any letter case, `1.5` is a decimal, and a quoted file name is a table. SQL only
//! reads: it can make views, which last as long as the session, and change no table.

mod binder;
mod dialect;
mod files;
mod functions;
mod key_columns;
mod limits;
mod listings;
mod lookups;
mod memory;
mod namesakes;
mod order_by;
mod planners;
mod rows;
mod spellings;
mod spilling_rewrites;
mod using;
mod wildcard;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::array::{RecordBatch, RecordBatchReader};
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, SchemaProvider,
};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{TableReference, plan_datafusion_err, plan_err};
use datafusion::datasource::{MemTable, ViewTable};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{CreateView, DdlStatement, LogicalPlan, Statement as Command};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::resolve_grouping_function::ResolveGroupingFunction;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use skipstone::QueryOptions;
use skipstone::storage::Location;
use skipstone::storage::remote::FILES_ARE_LOCAL;
use tokio::runtime::Runtime;

pub use functions::{aggregate_functions, functions};
pub use rows::{SqlQuery, SqlRows};
pub(crate) use spellings::Spellings;

use crate::add_rule;
use crate::catalog::{Database, Layers};
use files::Files;
use limits::PlanBudget;
use listings::Listing;
use spellings::Written;

/// A database, ready for SQL. It is worth keeping between queries, and can be shared by threads.
pub struct Session {
    context: SessionContext,
    /// The context's state with fewer rules, until a statement changes the context.
    lookup_state: Mutex<Option<Arc<SessionState>>>,
    runtime: Arc<Runtime>,
    /// Its views, and then its tables.
    schema: Arc<dyn SchemaProvider>,
    spellings: Arc<Spellings>,
    /// The names that each view reads.
    view_sources: Mutex<HashMap<String, Vec<String>>>,
}

impl Session {
    /// Opens the database in `directory`. `options` give its threads, and the memory and the
    /// directory for DataFusion's own sorts and aggregates.
    pub fn open(directory: impl AsRef<Path>, options: &QueryOptions) -> Result<Self> {
        let spellings = Arc::<Spellings>::default();
        let schema = Arc::new(Layers(vec![
            Arc::new(MemorySchemaProvider::new()),
            Arc::new(Database::open(directory.as_ref(), Some(Arc::clone(&spellings)))?),
        ]));
        let threads = options.thread_count();
        let memory = options.memory_limit.unwrap_or_else(skipstone::default_memory_limit);
        let mut config = memory::fit_config(SessionConfig::new(), threads, memory);
        config = config.with_information_schema(true).with_create_default_catalog_and_schema(false);
        // It rejects plans whose logical and physical schemas differ only in nullability.
        config.options_mut().execution.skip_physical_aggregate_schema_check = true;
        config.options_mut().sql_parser.parse_float_as_decimal = true;
        config.options_mut().sql_parser.enable_subquery_sort_elimination = false;
        config.options_mut().execution.use_row_number_estimates_to_optimize_partitioning = true;
        config = config.set_str("datafusion.sql_parser.default_null_ordering", "nulls_last");
        let mut environment = RuntimeEnvBuilder::new()
            .with_memory_limit(memory, 1.0)
            .with_max_spill_merge_fan_in(memory::MERGE_FAN_IN);
        if let Some(directory) = &options.temp_dir {
            environment = environment.with_temp_file_path(directory);
        }
        let state = planners::add_planners(SessionStateBuilder::new().with_default_features())
            .with_runtime_env(environment.build_arc()?);
        let state =
            state.with_catalog_list(catalog_of(&config, schema.clone())?).with_config(config);
        let context = SessionContext::new_with_state(state.build());
        add_rule(&context);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_stack_size(limits::WORKER_STACK_BYTES)
            .enable_all()
            .build()?;
        let (runtime, lookup_state) = (Arc::new(runtime), Mutex::default());
        Ok(Self {
            context,
            lookup_state,
            runtime,
            schema,
            spellings,
            view_sources: Mutex::default(),
        })
    }

    /// Applies the statements of `sql`, and returns the last as a query that is ready to run.
    ///
    /// Each of `tables` is read into memory, and known by its name to these statements alone.
    pub fn sql(
        &self,
        sql: &str,
        tables: Vec<(String, Box<dyn RecordBatchReader + Send>)>,
    ) -> Result<SqlQuery> {
        let tokens = spellings::tokenize(sql)?;
        let token_count = tokens.len();
        let plan_query = || {
            let (statements, written) = spellings::parse(tokens)?;
            let files = Files::new(&self.spellings, &written);
            let schema = self.schema_with(tables, &written, &files)?;
            self.runtime.block_on(async {
                let mut last = None;
                for statement in statements {
                    let state = self.state_knowing(schema.clone())?;
                    let sources = list_view_sources(&statement, &state)?;
                    let plan =
                        files.plan_with_key_types(statement, |one| self.plan(one, &state)).await;
                    let plan = plan.map_err(|error| self.explain(error))?;
                    last = Some(self.apply(plan, sources, PlanBudget::new(token_count)).await?);
                }
                let plan = last.ok_or_else(|| plan_datafusion_err!("the query is empty"))?;
                let state = match lookups::is_lookup(&plan) {
                    true => self.lookup_state(),
                    false => Arc::new(self.context.state()),
                };
                let names = self.spellings.restore(&plan, &written);
                let mut budget = PlanBudget::new(token_count);
                let plan = self.bind(plan, &mut budget)?;
                let notes = files.get_notes();
                let (runtime, node_count) = (Arc::clone(&self.runtime), budget.get_node_count());
                Ok(SqlQuery { plan, state, names, notes, runtime, node_count })
            })
        };
        rows::run_guarded(token_count, plan_query)
    }

    fn bind(&self, plan: LogicalPlan, budget: &mut PlanBudget) -> Result<LogicalPlan> {
        // `grouping()` finds its keys by comparing expressions, which the binder changes.
        let plan =
            ResolveGroupingFunction::new().analyze(plan, self.lookup_state().config_options())?;
        binder::bind_plan(plan, &self.get_time_zone(), budget)
    }

    /// Returns the session time zone: an IANA name or an offset, and UTC unless `SET` changed it.
    pub fn get_time_zone(&self) -> String {
        let state = self.lookup_state();
        let time_zone = state.config_options().execution.time_zone.as_ref();
        time_zone.map_or("UTC", |zone| zone.as_str()).to_owned()
    }

    /// The session's schema between `tables` and the files, if a query needs either.
    fn schema_with(
        &self,
        tables: Vec<(String, Box<dyn RecordBatchReader + Send>)>,
        written: &Written,
        files: &Arc<Files>,
    ) -> Result<Option<Arc<dyn SchemaProvider>>> {
        if tables.is_empty() && !written.has_path {
            return Ok(None);
        }
        let given = MemorySchemaProvider::new();
        for (name, reader) in tables {
            let schema = self.spellings.fold(&name.to_lowercase(), &reader.schema());
            let batches = reader.map(|batch| spellings::renamed(batch?, &schema));
            let batches = batches.collect::<Result<Vec<RecordBatch>>>()?;
            given.register_table(
                name.to_lowercase(),
                Arc::new(MemTable::try_new(schema, vec![batches])?),
            )?;
        }
        Ok(Some(Arc::new(Layers(vec![Arc::new(given), Arc::clone(&self.schema), files.clone()]))))
    }

    fn kept_state(&self) -> MutexGuard<'_, Option<Arc<SessionState>>> {
        self.lookup_state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lookup_state(&self) -> Arc<SessionState> {
        let make = || Arc::new(lookups::for_lookups(self.context.state()));
        Arc::clone(self.kept_state().get_or_insert_with(make))
    }

    /// A state in which to resolve names: those of `schema`, or else the session's own.
    fn state_knowing(&self, schema: Option<Arc<dyn SchemaProvider>>) -> Result<Arc<SessionState>> {
        let Some(schema) = schema else { return Ok(self.lookup_state()) };
        let state = self.context.state();
        let catalog = catalog_of(state.config(), schema)?;
        Ok(Arc::new(
            SessionStateBuilder::new_from_existing(state).with_catalog_list(catalog).build(),
        ))
    }

    async fn plan(&self, mut statement: Statement, state: &SessionState) -> Result<LogicalPlan> {
        dialect::adapt(&mut statement, state)?;
        match Listing::of(&statement) {
            None => {
                wildcard::insert_placeholder(&mut statement);
                wildcard::remove_placeholder(state.statement_to_plan(statement).await?)
            }
            Some(Listing::Tables) => listings::tables(crate::catalog::list_tables(&*self.schema)?),
            Some(Listing::Columns(table)) => {
                let all = state.create_logical_plan(&format!("SELECT * FROM {table}")).await?;
                listings::columns(self.spellings.restore(&all, &Written::default()), all.schema())
            }
        }
    }

    /// Does what a statement does to the session, and returns the plan of its rows.
    async fn apply(
        &self,
        mut plan: LogicalPlan,
        mut sources: Vec<String>,
        mut budget: PlanBudget,
    ) -> Result<LogicalPlan> {
        if let LogicalPlan::Statement(Command::SetVariable(setting)) = &mut plan
            && setting.variable == "datafusion.execution.time_zone"
            && let Some(name) = functions::temporal::get_time_zone(&setting.value)?.get_iana_name()
        {
            setting.value = name.to_owned();
        }
        match plan {
            LogicalPlan::Ddl(DdlStatement::CreateView(view)) => {
                // DataFusion stores it with its own coercions, but each query must bind it as written.
                let written = Arc::unwrap_or_clone(Arc::clone(&view.input));
                let input = self.bind(written.clone(), &mut budget)?.into();
                let (name, table) =
                    (view.name.clone(), ViewTable::new(written, view.definition.clone()));
                let statement =
                    LogicalPlan::Ddl(DdlStatement::CreateView(CreateView { input, ..view }));
                let done = self.context.execute_logical_plan(statement).await?;
                self.context.deregister_table(name.clone())?;
                self.drop_views_reading(name.table())?;
                sources.retain(|source| source != name.table());
                let mut view_sources =
                    self.view_sources.lock().unwrap_or_else(PoisonError::into_inner);
                view_sources.insert(name.table().to_owned(), sources);
                self.context.register_table(name, Arc::new(table))?;
                Ok(done.into_unoptimized_plan())
            }
            LogicalPlan::Ddl(DdlStatement::DropView(ref view)) => {
                let name = view.name.table().to_owned();
                let done = self.context.execute_logical_plan(plan).await?;
                self.drop_views_reading(&name)?;
                Ok(done.into_unoptimized_plan())
            }
            LogicalPlan::Statement(Command::SetVariable(_) | Command::ResetVariable(_)) => {
                let done = self.context.execute_logical_plan(plan).await?;
                *self.kept_state() = None;
                Ok(done.into_unoptimized_plan())
            }
            LogicalPlan::Statement(_) => {
                plan_err!("there are no prepared statements or transactions")
            }
            _ if plan.exists(|node| Ok(writes(node)))? => plan_err!(
                "SQL here only reads, and makes views. Change tables with load, delete and compact, and write a result to a file as output"
            ),
            query => Ok(query),
        }
    }

    /// Drops the views that read the view `name`, since they hold a copy of its old definition.
    fn drop_views_reading(&self, name: &str) -> Result<()> {
        let mut pending = vec![name.to_owned()];
        while let Some(name) = pending.pop() {
            let mut sources = self.view_sources.lock().unwrap_or_else(PoisonError::into_inner);
            for (reader, _) in sources.extract_if(|_, sources| sources.contains(&name)) {
                self.context.deregister_table(TableReference::bare(&*reader))?;
                pending.push(reader);
            }
        }
        Ok(())
    }

    /// Says which tables there are, where one is missing.
    fn explain(&self, error: DataFusionError) -> DataFusionError {
        let DataFusionError::Plan(message) = error.find_root() else { return error };
        let missing = message
            .strip_prefix("table 'datafusion.public.")
            .and_then(|rest| rest.strip_suffix("' not found"));
        let Some(name) = missing else { return error };
        match self.schema.table_names() {
            _ if Location::from(name).is_remote() => {
                plan_datafusion_err!("{name}: {FILES_ARE_LOCAL}")
            }
            names if names.is_empty() => plan_datafusion_err!(
                "there is no table or file {name:?}, and the database has no tables"
            ),
            names => plan_datafusion_err!(
                "there is no table or file {name:?}. The tables are {}",
                names.join(", ")
            ),
        }
    }
}

/// Returns the names of tables and views in `statement`, if it creates a view.
fn list_view_sources(statement: &Statement, state: &SessionState) -> Result<Vec<String>> {
    if !matches!(statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::CreateView(_)))
    {
        return Ok(Vec::new());
    }
    Ok(state
        .resolve_table_references(statement)?
        .iter()
        .map(|name| name.table().to_owned())
        .collect())
}

fn writes(node: &LogicalPlan) -> bool {
    matches!(node, LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) | LogicalPlan::Copy(_))
}

/// A catalog list whose default schema is `schema`.
fn catalog_of(
    config: &SessionConfig,
    schema: Arc<dyn SchemaProvider>,
) -> Result<Arc<dyn CatalogProviderList>> {
    let (names, catalog, list) =
        (&config.options().catalog, MemoryCatalogProvider::new(), MemoryCatalogProviderList::new());
    catalog.register_schema(&names.default_schema, schema)?;
    list.register_catalog(names.default_catalog.clone(), Arc::new(catalog));
    Ok(Arc::new(list))
}
