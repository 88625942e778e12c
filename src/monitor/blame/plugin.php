<?php

/**
 * Plugin Name: canonry trace
 * Description: Tells canonry which plugin or theme printed what. It does nothing for any other request.
 * Requires PHP: 7.4
 *
 * Save this as wp-content/mu-plugins/0-canonry.php, so that it loads before other plugins.
 * `canonry generate wordpress-plugin` prints it anew after the token has changed.
 */

declare(strict_types=1);

namespace Canonry;

/** The SHA-256 hash of the token in canonry's [blame] table. */
const TOKEN_HASH = 'TOKEN-HASH';

/**
 * Marks a page for canonry. A mark is a comment: <!--canonry:ID KIND LINE FILE DATA...-->, with each
 * piece of data in Base64.
 *
 * "begin" and "end" surround a wp_head callback's output. "echo" stands before what a file prints, and
 * "before" after what was printed before this plugin loaded. "echo" and "end" carry a copy of the
 * output, which shows whether an output buffer changed it later. The Journal has the other kinds.
 */
final class Trace
{
    /** The actions in which plugins usually start output buffers of their own. */
    private const STAGES = [
        'plugins_loaded', 'init', 'wp_loaded', 'send_headers', 'wp', 'template_redirect', 'get_header',
    ];

    private string $id;
    private Journal $journal;
    /** The depth of the one output buffer that marks. */
    private int $depth = 0;
    /** The depth of the output buffers when the last plugin file had loaded. */
    private int $depthAfterLoading = 0;
    /** @var array<string, bool> By hook and callback. */
    private array $isWatched = [];
    /** @var list<array{callable, int}> The callbacks that are running, each with the status before it. */
    private array $running = [];

    public static function startIfAsked(): void
    {
        $token = $_SERVER['HTTP_X_CANONRY_TRACE'] ?? null;
        $id = $_GET['canonry_trace'] ?? null;
        if (is_string($token) && is_string($id) && hash_equals(TOKEN_HASH, hash('sha256', $token))) {
            (new self((string) preg_replace('/\W/', '', $id)))->start();
        }
    }

    private function __construct(string $id)
    {
        $this->id = $id;
        $this->journal = new Journal();
    }

    private function start(): void
    {
        $this->hideRequest();
        $this->forbidCaching();
        // Needless output could send the headers, and then no plugin could set a status.
        if (headers_sent() || Places::buffered() > 0) {
            echo $this->mark('before', Places::earlyPrinter());
        }
        $this->buffer();
        $this->depthAfterLoading = ob_get_level();
        // The site's address as it is set, before any plugin filters it.
        $this->journal->note('url?', [ABSPATH . 'wp-admin/options-general.php', 0], '', (string) get_option('home'));
        foreach (self::STAGES as $action) {
            add_action($action, fn () => $this->buffer(), PHP_INT_MAX, 0);
        }
        foreach (['mu_plugin_loaded', 'network_plugin_loaded', 'plugin_loaded'] as $action) {
            add_action($action, fn ($file) => $this->loaded((string) $file));
        }
        add_action('template_redirect', fn () => $this->forbidCaching(), PHP_INT_MAX, 0);
        add_action('all', fn ($hook = '') => $this->wrap((string) $hook));
        add_action('shutdown', fn () => $this->printJournal(), PHP_INT_MIN, 0);
    }

    /** The page must be made as for a visitor, and no other code needs the token. */
    private function hideRequest(): void
    {
        unset($_GET['canonry_trace'], $_REQUEST['canonry_trace'], $_SERVER['HTTP_X_CANONRY_TRACE']);
        foreach (['REQUEST_URI', 'QUERY_STRING'] as $name) {
            $_SERVER[$name] = preg_replace('/[?&]?canonry_trace=\w*$/', '', $_SERVER[$name] ?? '');
        }
    }

    private function forbidCaching(): void
    {
        defined('DONOTCACHEPAGE') || define('DONOTCACHEPAGE', true);
        headers_sent() || header('Cache-Control: no-store');
    }

    /** Sees each piece of output at the moment it is printed, unless another buffer has come on top. */
    private function buffer(): void
    {
        if ($this->depth === 0 || ob_get_level() !== $this->depth) {
            $depth = $this->depth = ob_get_level() + 1;
            ob_start(function (string $output) use ($depth): string {
                $isMark = strpos($output, "<!--canonry:$this->id ") !== false;
                $marks = $output !== '' && !$isMark && $depth === $this->depth;
                return $marks ? $this->mark('echo', Places::printer(), $output) . $output : $output;
            }, 1);
        }
    }

    private function loaded(string $file): void
    {
        if (ob_get_level() > $this->depthAfterLoading) {
            $this->journal->note('buffer?', [$file, 0]);
        }
        $this->depthAfterLoading = ob_get_level();
    }

    /**
     * Has the callbacks of a hook that is about to run called through watch(). Each puts its own entry
     * back when it is called, since plugins look through the entries to remove each other's callbacks.
     */
    private function wrap(string $name): void
    {
        $hook = $GLOBALS['wp_filter'][$name] ?? null;
        foreach ($hook->callbacks ?? [] as $priority => $entries) {
            foreach ($entries as $key => $entry) {
                $isWatched = !isset($entry['canonry'])
                    && ($this->isWatched["$name $key"] ??= $this->isWorthWatching($name, $entry['function']));
                if (!$isWatched) {
                    continue;
                }
                $wrapper = function (...$arguments) use ($name, $hook, $priority, $key, $entry) {
                    if (isset($hook->callbacks[$priority][$key]['canonry'])) {
                        $hook->callbacks[$priority][$key] = $entry;
                    }
                    return $this->watch($name, $entry['function'], $arguments, (int) $entry['accepted_args']);
                };
                $hook->callbacks[$priority][$key] = ['function' => $wrapper, 'accepted_args' => 99, 'canonry' => true];
            }
        }
    }

    /** @param mixed $callback */
    private function isWorthWatching(string $hook, $callback): bool
    {
        if (!is_callable($callback)) {
            return false;
        }
        $function = new \ReflectionFunction(\Closure::fromCallable($callback));
        $file = (string) $function->getFileName();
        // A wrapper would lose a reference.
        $references = array_filter($function->getParameters(), fn ($it) => $it->isPassedByReference());
        return $file !== __FILE__ && !$references
            && ($hook === 'wp_head' || !Places::isCore($file) || Journal::isDecisive($hook));
    }

    /**
     * Calls a callback, and notes what it changed.
     *
     * @param list<mixed> $arguments
     * @return mixed
     */
    private function watch(string $hook, callable $callback, array $arguments, int $accepted)
    {
        if ($hook === 'wp_head') {
            $this->journal->scope++;
            echo $this->mark('begin', Places::of($callback));
        }
        [$headers, $depth, $length] = [headers_list(), ob_get_level(), (int) ob_get_length()];
        $level = count($this->running);
        $this->running[] = [$callback, Journal::status()];
        $value = call_user_func_array($callback, array_slice($arguments, 0, $accepted));
        // A callback that threw an exception, which this one caught, is still on the list.
        $this->journal->answered(...array_splice($this->running, $level)[0]);

        // What goes into another plugin's buffer gets no "echo" marks, but can be read from there.
        $isCaptured = ob_get_level() === $depth && ob_get_length() > $length;
        $captured = $isCaptured ? (string) substr((string) ob_get_contents(), $length) : '';
        if ($captured !== '' && !Places::isCore(Places::of($callback)[0])) {
            $this->journal->markup($callback, '', $captured);
        }
        if (ob_get_level() > $depth && ob_get_level() !== $this->depth) {
            $this->journal->note('buffer?', Places::of($callback));
        }
        $this->journal->sent($callback, array_diff(headers_list(), $headers));
        $this->journal->filtered($hook, $callback, $arguments, $value);
        if ($hook === 'wp_head') {
            $this->journal->scope++;
            echo $this->mark('end', Places::NOWHERE, $captured);
        }
        return $value;
    }

    private function printJournal(): void
    {
        $this->journal->ended($this->running);
        $marks = array_map(fn (array $note) => $this->mark($note[0], $note[1], ...$note[2]), $this->journal->notes());
        echo implode($marks);
    }

    /** @param array{string, int} $place */
    private function mark(string $kind, array $place, string ...$data): string
    {
        $fields = [$kind, $place[1], rawurlencode(Places::shorten($place[0])), ...array_map('base64_encode', $data)];
        return "<!--canonry:$this->id " . implode(' ', $fields) . '-->';
    }
}

if (defined('ABSPATH')) {
    Trace::startIfAsked();
}
