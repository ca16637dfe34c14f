"""The widgets whose behavior is in the browser, as Vue templates. They show a user's text as text, never as HTML."""

from collections.abc import Sequence

import ipyvuetify
import traitlets

from learnscape.runs.app.server import MAX_UPLOAD_BYTES

__all__ = ["FileChooser", "FileSaver", "MesaTooltips", "ScriptActions", "SuggestionField", "TextTable"]

_SAVE_FILE_METHOD = """
    saveFile(name, content) {
      const link = Object.assign(document.createElement("a"), {download: name});
      link.href = URL.createObjectURL(new Blob([content]));
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    }"""


class SuggestionField(ipyvuetify.VuetifyTemplate):
    """Text with a menu of suggestions. In a Vuetify combobox, Enter can take a suggestion instead of the text."""

    label = traitlets.Unicode().tag(sync=True)
    text = traitlets.Unicode().tag(sync=True)
    placeholder = traitlets.Unicode().tag(sync=True)
    tooltip = traitlets.Unicode().tag(sync=True)
    disabled = traitlets.Bool().tag(sync=True)
    suggestions: traitlets.List = traitlets.List().tag(sync=True)
    template = traitlets.Unicode("""
        <template>
          <div :title="tooltip">
            <v-menu ref="menu" offset-y disable-keys max-height="500" :disabled="disabled || !suggestions.length">
              <template v-slot:activator="{on}">
                <div v-on="on">
                  <v-text-field :label="label" :value="text" :placeholder="placeholder" :disabled="disabled"
                                :append-icon="suggestions.length ? 'mdi-menu-down' : undefined"
                                dense outlined hide-details autocomplete="off" spellcheck="false"
                                @change="text = $event" @keydown="$refs.menu.isActive = false"></v-text-field>
                </div>
              </template>
              <v-list dense>
                <v-list-item v-for="item in suggestions" :key="item" @click="text = item">
                  <v-list-item-title>{{ item }}</v-list-item-title>
                </v-list-item>
              </v-list>
            </v-menu>
          </div>
        </template>""").tag(sync=True)


class FileChooser(ipyvuetify.VuetifyTemplate):
    """A button that opens the browser's file chooser. Solara's own input takes only dropped files."""

    tooltip = traitlets.Unicode().tag(sync=True)
    max_bytes = traitlets.Int(MAX_UPLOAD_BYTES).tag(sync=True)
    receive_file = traitlets.Any()
    template = traitlets.Unicode("""
        <template>
          <v-btn outlined block height="40" color="primary" :title="tooltip" @click="$refs.file.click()">
            <v-icon left>mdi-upload</v-icon>Upload
            <input ref="file" type="file" hidden @click.stop @change="read">
          </v-btn>
        </template>
        <script>
        module.exports = {
          methods: {
            async read({target}) {
              const file = target.files[0];
              if (file) this.upload(file.name, file.size > this.max_bytes ? [] : [await file.arrayBuffer()]);
              target.value = "";
            }
          }
        }
        </script>""").tag(sync=True)

    def vue_upload(self, name: str, buffers: Sequence[memoryview] = ()) -> None:
        """Receive a file from the browser. `buffers` is empty if the file is too large."""
        self.receive_file(name, buffers)


class FileSaver(ipyvuetify.VuetifyTemplate):
    """Makes the browser download `content` whenever it arrives. A failure in solara's own widget replaces the page."""

    file_name = traitlets.Unicode().tag(sync=True)
    content = traitlets.Bytes(None, allow_none=True).tag(sync=True)
    template = traitlets.Unicode(f"""
        <template><span></span></template>
        <script>
        module.exports = {{
          watch: {{content(bytes) {{ if (bytes) this.saveFile(this.file_name, bytes); }}}},
          methods: {{{_SAVE_FILE_METHOD}}}
        }}
        </script>""").tag(sync=True)


class ScriptActions(ipyvuetify.VuetifyTemplate):
    """The buttons that copy `script`, and download it as `file_name`."""

    script = traitlets.Unicode().tag(sync=True)
    file_name = traitlets.Unicode().tag(sync=True)
    copy_label = traitlets.Unicode("Copy").tag(sync=True)
    template = traitlets.Unicode(f"""
        <template>
          <div>
            <v-btn text color="primary" @click="copyScript">{{{{ copy_label }}}}</v-btn>
            <v-btn text color="primary" @click="saveFile(file_name, script)">Download script</v-btn>
          </div>
        </template>
        <script>
        module.exports = {{
          methods: {{
            async copyScript() {{
              this.copy_label = await navigator.clipboard.writeText(this.script).then(() => "Copied", () => "Refused");
            }},{_SAVE_FILE_METHOD}
          }}
        }}
        </script>""").tag(sync=True)


class TextTable(ipyvuetify.VuetifyTemplate):
    """A table of `rows` of text. A column is right-aligned where `is_numeric`."""

    caption = traitlets.Unicode().tag(sync=True)
    headings: traitlets.List = traitlets.List().tag(sync=True)
    is_numeric: traitlets.List = traitlets.List().tag(sync=True)
    rows: traitlets.List = traitlets.List().tag(sync=True)
    template = traitlets.Unicode("""
        <template>
          <table class="learnscape-table">
            <caption>{{ caption }}</caption>
            <tr><th v-for="(heading, i) in headings" :class="{numeric: is_numeric[i]}">{{ heading }}</th></tr>
            <tr v-for="row in rows"><td v-for="(cell, i) in row" :class="{numeric: is_numeric[i]}">{{ cell }}</td></tr>
          </table>
        </template>""").tag(sync=True)


class MesaTooltips(ipyvuetify.VuetifyTemplate):
    """Gives each of Mesa's controls, which take no tooltip, the one that `tooltips` has for its label."""

    tooltips: traitlets.Dict = traitlets.Dict().tag(sync=True)
    template = traitlets.Unicode("""
        <template><span></span></template>
        <script>
        module.exports = {
          mounted() { document.addEventListener("mouseover", this.setTooltip); },
          destroyed() { document.removeEventListener("mouseover", this.setTooltip); },
          methods: {
            setTooltip({target}) {
              const control = target.closest(".v-navigation-drawer .v-card :is(.v-btn, .v-input)");
              if (control) control.title = this.tooltips[control.textContent.trim()] || "";
            }
          }
        }
        </script>""").tag(sync=True)
