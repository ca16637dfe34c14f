"""The CSS of the app, which fits each page of a world in the window with no scrolling."""

__all__ = ["STYLESHEET"]

STYLESHEET = """
html { overflow: hidden !important; }
.v-application { --text: max(12px, min(1.1vw, 1.75vh)); --accent: #0072B2; --tint: #F3F7FA; --rule: #A6A6A6; }
.v-application .v-btn { text-transform: none; letter-spacing: 0; }
.v-application .primary { background-color: #0072B2 !important; border-color: #0072B2 !important; }
.v-application .primary--text { color: var(--accent) !important; }

/* The theme follows the system's. Figures and their color keys stay on white, for which the palette was chosen. */
.v-application.theme--dark { --accent: #56B4E9; --tint: #263138; --rule: #666; }
.v-application.theme--dark :is(.learnscape-plot, .learnscape-formulas td:first-child) { background: white; }
.v-application.theme--dark :is(.v-navigation-drawer, .v-navigation-drawer .v-card) { background: #1E1E1E !important; }
.v-application.theme--dark .v-btn.primary:not(.v-btn--disabled) { background-color: #0072B2 !important; }

/* The bar. */
.v-app-bar, .v-app-bar .v-toolbar__content { height: 48px !important; box-shadow: none !important; }
.v-app-bar .v-toolbar__content > .v-btn--icon:not(.v-app-bar__nav-icon) { display: none; }
.learnscape-links { position: absolute; left: min(300px, 20vw); display: flex; }
.learnscape-links .v-btn { height: 48px !important; font-size: 16px; border-radius: 0; color: white; }
.learnscape-links .current { box-shadow: inset 0 -4px white; }
.learnscape-exports { display: flex; align-items: center; white-space: nowrap; }
.learnscape-exports .v-btn { padding: 0 10px !important; }
.learnscape-generation { margin-right: 12px; font-variant-numeric: tabular-nums; }
@media (max-width: 1250px) {
  .v-app-bar .v-toolbar__title, .learnscape-exports .v-icon { display: none !important; }
  .learnscape-links { left: 56px; }
}

/* The sidebar. Of Mesa's cards only the controls are used, as the pages have inputs of their own. */
.v-navigation-drawer { top: 48px !important; max-height: calc(100% - 48px) !important; }
.v-navigation-drawer { min-width: 300px !important; width: 300px !important; }
.v-navigation-drawer__content > div { display: flex; flex-direction: column; height: auto !important; }
.v-navigation-drawer .v-card { box-shadow: none !important; margin: 0 !important; }
.v-navigation-drawer :is(.v-card ~ .v-card, .v-card__title, .v-input--checkbox, .v-messages) { display: none; }
.v-navigation-drawer .v-card__text { padding: 0; }
.v-navigation-drawer .v-card .v-input__slot { margin: 0; }
.v-navigation-drawer .v-card .v-label { font-size: 13px; width: 140px; }
.v-navigation-drawer .v-card .v-btn { flex: 1; box-shadow: none; }
.learnscape-inputs, .learnscape-pairs, .learnscape-source { display: grid; gap: 1.5vh 12px; }
.learnscape-inputs { order: 1; grid-template-columns: 100%; padding-top: 12px; }
.learnscape-pairs { grid-template-columns: repeat(2, minmax(0, 1fr)); }
.learnscape-pairs:empty { display: none; }
.learnscape-source { grid-template-columns: minmax(0, 1fr) 100px; }
.learnscape-inputs .v-input { min-width: 0; font-size: 15px; }
.learnscape-inputs .v-label--active { max-width: none !important; }
.learnscape-inputs .v-select__selections { flex-wrap: nowrap; overflow: hidden; }
.learnscape-file-options summary { display: list-item; cursor: pointer; font-size: 14px; color: var(--accent); }
.learnscape-file-options[open] summary { margin-bottom: 1.5vh; }

.v-menu__content .v-list-item { min-height: 32px !important; }
.v-menu__content .v-list-item__title { font-size: 15px !important; font-weight: 400 !important; }

/* The panels. */
.v-content { padding-top: 48px !important; transition: none !important; }
.v-navigation-drawer--open:not(.v-navigation-drawer--is-mobile) { transition: none; }
.v-application:has(.v-navigation-drawer--open:not(.v-navigation-drawer--is-mobile)) .v-content {
  padding-left: 300px !important;
}
.learnscape-panels { height: calc(100vh - 72px); font-size: var(--text); }
.learnscape-panels, .learnscape-run { display: flex; flex-direction: column; }
.learnscape-run, .learnscape-contexts { flex: 1; min-height: 0; }
.learnscape-contexts { overflow: auto; }
.learnscape-panels .v-alert { flex: none; margin-bottom: 8px; overflow-wrap: anywhere; font-size: 1.05em; }
.learnscape-panels .v-alert { max-height: 20vh; overflow: auto; }
.learnscape-description { display: block; flex: none; max-height: 15vh; overflow: auto; padding: 0 0.8em 0.4em; }
.learnscape-transmission, .learnscape-interaction, .learnscape-niches { flex: 1; min-height: 0; display: grid; }
.learnscape-transmission, .learnscape-interaction, .learnscape-niches { gap: 4px 8px; }
.learnscape-transmission { grid-template: 1fr 1fr minmax(4.2em, auto) / 1fr 1fr; }
.learnscape-beliefs { grid-row: 1 / 3; display: grid; grid-auto-rows: 1fr; gap: 4px; }
.learnscape-long-run { display: contents; }
.learnscape-notes { grid-column: 1 / 3; overflow: auto; padding: 0.4em 0.8em; background: var(--tint); }
.learnscape-notes { line-height: 1.4; }
.learnscape-notes > :first-child { font-weight: 500; font-size: 1.1em; }
.learnscape-interaction { grid-template: 3fr 2fr / 4fr 3fr 3fr; }
.learnscape-interaction > :is(:first-child, :nth-child(2):last-child) { grid-column: 1 / 4; }
.learnscape-interaction:has(> :nth-child(3):last-child) { grid-template-columns: 4fr 3fr 0; }
.learnscape-niches { grid-template: 1fr 19em / 2fr 3fr; }
.learnscape-data { grid-column: 1 / 3; display: grid; grid-auto-flow: column; grid-auto-columns: 1fr; }
.learnscape-formulas { align-self: start; margin-top: 0.4em; }

/* The busy indicator appears after a delay, so that a quick job does not flash it. */
.v-application .learnscape-busy {
  position: fixed; z-index: 10; bottom: 24px; left: 50%; display: grid; grid-template-columns: 13em 10em auto;
  border: 1px solid var(--accent) !important;
  align-items: center; gap: 16px; padding: 8px 8px 8px 16px; animation: learnscape-appear 0.3s step-end;
}
@keyframes learnscape-appear { from { opacity: 0; } }

/* Reports and dialogs. */
.learnscape-report { padding: 0 0.8em; font-size: var(--text); overflow-wrap: anywhere; }
.learnscape-report h2, .learnscape-dialog h2 { font-size: 1.35em; font-weight: 500; margin-bottom: 0.5em; }
.learnscape-report ul { margin: 1em 0; padding: 0.5em 0.8em 0.5em 2em; background: var(--tint); }
.learnscape-report pre { white-space: pre-wrap; }
.learnscape-report img { display: block; max-width: 100%; margin-top: 1em; }
.learnscape-tables { display: flex; flex-wrap: wrap; align-items: start; gap: 1em 3em; }
.learnscape-table { border-collapse: collapse; text-align: left; }
.learnscape-table caption { text-align: left; font-weight: 500; color: var(--accent); white-space: nowrap; }
.learnscape-table th { font-weight: 500; border-bottom: 1px solid var(--rule); overflow-wrap: normal; }
.learnscape-table :is(td, th) { padding: 0.1em 1.2em 0.1em 0; vertical-align: top; overflow-wrap: break-word; }
.learnscape-table .numeric { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.learnscape-dialog { padding: 16px; }
.learnscape-dialog .learnscape-report { max-height: 75vh; overflow: auto; margin-bottom: 44px; }
.v-btn.learnscape-close { position: absolute; right: 16px; bottom: 16px; }
.learnscape-script { max-height: 65vh; overflow: auto; margin-bottom: 8px; padding: 12px; background: var(--tint); }
"""
