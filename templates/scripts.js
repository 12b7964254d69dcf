(() => {
"use strict";
{% for name in ["page", "tables", "models", "export", "charts", "threshold", "confusion", "slices", "embeddings"] %}
{{ verbatim("scripts/" ~ name ~ ".js") }}
{% endfor %}
{# In a block of its own, so that its names cannot clash with ours. #}
{
{{ verbatim("custom.js") }}
}
})();
