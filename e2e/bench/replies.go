package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"
)

// A reply is what one tool returns. The contents are made up, in the layouts that such servers and APIs use.
type reply struct {
	tool, style string
	blocks      []string
	// mediaType is set for what an HTTP API serves. A bridge that takes only MCP servers gets the markup from one.
	mediaType string
	// keep is what a spoken answer needs, and fact a text that must still be there.
	keep []string
	fact string
}

// indented is JSON.stringify(value, null, 2), and what Python's FastMCP writes for a dict.
func indented(compact string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(compact), "", "  "); err != nil {
		panic(err)
	}
	return out.String()
}

// spaced is json.dumps(value, ensure_ascii=False).
func spaced(compact string) string {
	var lines []string
	for line := range strings.SplitSeq(indented(compact), "\n") {
		if line = strings.TrimSpace(line); strings.HasSuffix(line, ",") {
			line += " "
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "")
}

// ascii adds the escapes that json.dumps writes by default.
func ascii(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < 0x80 {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// each fills a format with each line of a table, whose cells have "|" between them.
func each(format, table string) (items []string) {
	for row := range strings.SplitSeq(strings.TrimSpace(table), "\n") {
		var cells []any
		for cell := range strings.SplitSeq(strings.TrimSpace(row), "|") {
			cells = append(cells, cell)
		}
		items = append(items, fmt.Sprintf(format, cells...))
	}
	return items
}

func joined(format, table string) string { return strings.Join(each(format, table), ",") }

const (
	days = `2|9|2|多云|101|东北风|68
		3|7|1|小雨|305|北风|85
		4|5|-1|雨夹雪|404|北风|90
		5|6|-2|阴|104|西北风|72
		6|8|-1|晴|100|西北风|51
		7|11|1|晴|100|东风|48
		8|12|4|多云|101|东南风|60`
	devices = `light|living_room|客厅吊灯|on|"supported_color_modes":["color_temp"],"color_mode":"color_temp","brightness":178,"color_temp_kelvin":3500,"min_color_temp_kelvin":2700,"max_color_temp_kelvin":6500,"supported_features":44
		light|bedroom|卧室台灯|off|"supported_color_modes":["brightness"],"color_mode":null,"brightness":null,"supported_features":32
		climate|living_room|客厅空调|heat|"hvac_modes":["off","cool","heat","dry","fan_only"],"min_temp":16,"max_temp":30,"current_temperature":19.5,"temperature":23,"fan_mode":"auto","supported_features":393
		sensor|bedroom_temperature|卧室温度|18.4|"state_class":"measurement","unit_of_measurement":"°C","device_class":"temperature"
		sensor|bedroom_humidity|卧室湿度|56|"state_class":"measurement","unit_of_measurement":"%","device_class":"humidity"
		cover|balcony|阳台窗帘|open|"current_position":100,"device_class":"curtain","supported_features":15
		switch|water_heater|热水器|off|"device_class":"outlet"
		binary_sensor|front_door|入户门|off|"device_class":"door"`
	articles = `1|西湖冬季游览指南：五条不拥挤的步行路线|冬天的西湖游客较少，从茅家埠经浴鹄湾到太子湾约需两小时，沿途水杉已经转红。上午十点前光线最好，湖边风大，建议戴上帽子。
		2|灵峰探梅下周开幕，早梅已开两成|植物园表示，受暖冬影响，今年早梅比往年提前约十天开放，盛花期预计在二月上旬。园区每天七点开门，周末需要提前预约。
		3|地铁三号线延长运营时间|元旦假期期间，三号线末班车推迟一小时发出，景区周边各站将视客流临时加开列车。部分出入口只出不进，请留意现场提示。
		4|运河边新开三家社区书房|三家书房都由旧厂房改建，藏书共四万余册，每天开放到晚上九点。市民凭借书证即可借阅，并可在全市任意网点归还。
		5|本周菜价小幅回落，青菜降幅最大|随着本地大棚蔬菜集中上市，二十种常见蔬菜的均价比上周下降百分之四。猪肉和鸡蛋价格基本持平，水产品略有上涨。
		6|亚运场馆寒假向中小学生免费开放|游泳馆和羽毛球馆每个工作日上午免费开放，学生需由家长陪同并提前一天预约。各场馆还将开设二十个公益培训班。`
	songs = `1|月亮小船|林小满|晚安歌|204
		2|月亮小船（钢琴版）|周一禾|睡前钢琴|187
		3|弯弯的小船|星星童声合唱团|童谣四十首|142
		4|月下行船|江南丝竹社|水乡|266
		5|小船摇啊摇|林小满|晚安歌|173`
	trains = `7302|06:48|07:47|00:59|有|12
		7504|07:15|08:09|00:54|3|无
		7356|07:52|08:58|01:06|有|有
		7510|08:20|09:12|00:52|无|2
		7364|09:05|10:10|01:05|有|8
		7518|09:41|10:30|00:49|17|有`
)

func replies() []reply {
	var hours, degrees, rain []string
	for h := range 48 {
		hours = append(hours, fmt.Sprintf(`"2027-01-%02dT%02d:00"`, 2+h/24, h%24))
		degrees, rain = append(degrees, fmt.Sprintf("%.1f", 8.6-0.55*float64(max(h%24-14, 14-h%24)))), append(rain, fmt.Sprint(h*h/30))
	}
	var tracks []string
	for _, track := range each(`{"id":2051830%[1]s,"name":"%[2]s","artists":[{"id":3310%[1]s,"name":"%[3]s"}],"album":{"id":17720%[1]s,"name":"%[4]s",
		"picUrl":"https://img.music.example/cover/10995116%[1]s.jpg"},"duration":%[5]s000,"fee":0,"url":"https://music.example/song/2051830%[1]s.mp3"}`, songs) {
		tracks = append(tracks, indented(track))
	}
	return []reply{{
		tool: "calculator", style: "FastMCP dict", keep: []string{"$.result"}, fact: "1764",
		blocks: []string{indented(`{"success":true,"result":1764}`)},
	}, {
		tool: "forecast", style: "json.dumps", keep: []string{"$.daily[:3]['fxDate','textDay','tempMax','tempMin']"}, fact: "2027-01-04",
		blocks: []string{ascii(spaced(`{"code":"200","updateTime":"2027-01-02T08:35+08:00","fxLink":"https://weather.example/hangzhou-101210101.html","daily":[` + joined(
			`{"fxDate":"2027-01-0%[1]s","sunrise":"06:56","sunset":"17:10","moonrise":"02:1%[1]s","moonset":"13:2%[1]s","moonPhase":"残月","moonPhaseIcon":"807",
			"tempMax":"%[2]s","tempMin":"%[3]s","iconDay":"%[5]s","textDay":"%[4]s","iconNight":"%[5]s","textNight":"%[4]s","wind360Day":"45","windDirDay":"%[6]s",
			"windScaleDay":"1-3","windSpeedDay":"16","wind360Night":"0","windDirNight":"%[6]s","windScaleNight":"1-3","windSpeedNight":"3","humidity":"%[7]s",
			"precip":"0.0","pressure":"1024","vis":"24","cloud":"25","uvIndex":"2"}`, days) + `],"refer":{"sources":["Weather"],"license":["Developers License"]}}`))},
	}, {
		tool: "city_weather", style: "JSON.stringify, indented", keep: []string{"$.forecasts[:2]['date','dayweather','daytemp','nighttemp']"}, fact: "小雨",
		blocks: []string{indented(`{"city":"杭州市","forecasts":[` + strings.Join(each(
			`{"date":"2027-01-0%[1]s","week":"%[1]s","dayweather":"%[4]s","nightweather":"%[4]s","daytemp":"%[2]s","nighttemp":"%[3]s","daywind":"%[6]s","nightwind":"%[6]s",
			"daypower":"1-3","nightpower":"1-3","daytemp_float":"%[2]s.0","nighttemp_float":"%[3]s.0"}`, days)[:4], ",") + `]}`)},
	}, {
		tool: "hourly_weather", style: "compact already", keep: []string{"$.current", "$.hourly.*[:6]"}, fact: "6.3",
		blocks: []string{`{"latitude":30.25,"longitude":120.125,"generationtime_ms":0.0629425048828125,"utc_offset_seconds":28800,"timezone":"Asia/Shanghai","elevation":12.0,` +
			`"current_units":{"time":"iso8601","interval":"seconds","temperature_2m":"°C"},"current":{"time":"2027-01-02T09:00","interval":900,"temperature_2m":6.3},` +
			`"hourly_units":{"time":"iso8601","temperature_2m":"°C","precipitation_probability":"%"},"hourly":{"time":[` + strings.Join(hours, ",") +
			`],"temperature_2m":[` + strings.Join(degrees, ",") + `],"precipitation_probability":[` + strings.Join(rain, ",") + `]}}`},
	}, {
		tool: "home_states", style: "json.dumps, indented", keep: []string{"$[*].state", "$[*].attributes.friendly_name"}, fact: "18.4",
		blocks: []string{ascii(indented("[" + joined(`{"entity_id":"%[1]s.%[2]s","state":"%[4]s","attributes":{%[5]s,"friendly_name":"%[3]s"},
			"last_changed":"2027-01-02T00:41:07.318204+00:00","last_reported":"2027-01-02T01:02:55.904417+00:00","last_updated":"2027-01-02T00:41:07.318204+00:00",
			"context":{"id":"01JGJ4W8QZ6T3N5K2M7R9XBCDE","parent_id":null,"user_id":null}}`, devices) + "]"))},
	}, {
		tool: "home_context", style: "YAML inside JSON", keep: []string{"$.result"}, fact: "18.4",
		blocks: []string{spaced(`{"success":true,"result":"Live Context: An overview of the areas and the devices in this smart home:\n` +
			strings.Join(each(`- names: %[3]s\n  domain: %[1]s\n  state: '%[4]s'\n  areas: %[2]s\n`, devices), "") + `"}`)},
	}, {
		tool: "web_search", style: "json.dumps", keep: []string{"$.data.webPages.value[:3]['name','snippet']"}, fact: "webPages",
		blocks: []string{ascii(spaced(`{"code":200,"log_id":"7c1e52b09a4d3f68","msg":null,"data":{"_type":"SearchResponse","queryContext":{"originalQuery":"杭州 本周 新闻"},
			"webPages":{"totalEstimatedMatches":182000,"value":[` + joined(`{"id":"https://search.example/v1/#WebPages.%[1]s","name":"%[2]s","url":"https://news.example/2027/0102/c4410%[1]s.html",
			"displayUrl":"https://news.example/2027/0102/c4410%[1]s.html","snippet":"%[3]s","siteName":"湖滨日报","siteIcon":"https://search.example/favicon?domain=news.example",
			"dateLastCrawled":"2027-01-02T07:1%[1]s:00Z","cachedPageUrl":null,"language":null,"isFamilyFriendly":null}`, articles) + `]}}}`))},
	}, {
		tool: "song_search", style: "FastMCP list", keep: []string{"$['id','name']", "$.artists[0].name"}, fact: "周一禾", blocks: tracks,
	}, {
		tool: "trains", style: "json.dumps, not ASCII", keep: []string{"$.trains[*]['code','start_time','arrive_time']", "$.trains[*].seats[0].left"}, fact: "G7518",
		blocks: []string{spaced(`{"success":true,"date":"2027-01-03","count":6,"trains":[` + joined(`{"train_no":"5l000G%[1]s30","code":"G%[1]s","from_station":"杭州东","from_code":"HGH",
			"to_station":"上海虹桥","to_code":"AOH","start_time":"%[2]s","arrive_time":"%[3]s","duration":"%[4]s","seats":[{"name":"二等座","left":"%[5]s","price":73.0},
			{"name":"一等座","left":"%[6]s","price":117.0},{"name":"商务座","left":"无","price":219.5}],"flags":["复兴号","静音车厢"]}`, trains) + `]}`)},
	}, {
		tool: "headlines", style: "plain text", fact: "灵峰探梅",
		blocks: []string{strings.Join(each("Title: %[2]s\nDescription: %[3]s\nURL: https://news.example/2027/0102/c4410%[1]s.html", articles)[:3], "\n\n")},
	}, {
		tool: "page", style: "HTML", mediaType: "text/html", fact: "盛花期预计在二月上旬", blocks: []string{newsPage()},
	}, {
		tool: "feed", style: "RSS", mediaType: "application/rss+xml", fact: "盛花期预计在二月上旬", blocks: []string{newsFeed()},
	}}
}

func newsPage() string {
	return `<!DOCTYPE html>
<html lang="zh-CN">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>今日要闻 - 湖滨日报</title>
  <meta name="description" content="湖滨日报，每天早上为你整理本地新闻。">
  <meta property="og:title" content="今日要闻">
  <meta property="og:image" content="https://news.example/static/img/share.png">
  <link rel="stylesheet" href="/static/css/main.4f8a1c.css">
  <style>.card{display:flex;gap:12px;padding:16px 0;border-bottom:1px solid #eee}.card img{width:160px;border-radius:4px}.meta{color:#999;font-size:12px}</style>
  <script>window.dataLayer=window.dataLayer||[];(function(){var s=document.createElement("script");s.async=true;s.src="https://stats.example/t.js?id=93be71";document.head.appendChild(s)})();</script>
</head>
<body class="page page-list">
  <header class="site-header">
    <a class="logo" href="/"><img src="/static/img/logo.svg" alt="湖滨日报"></a>
    <nav><ul class="menu">
` + strings.Join(each(`      <li class="menu-item"><a href="/channel/%s/">%s</a></li>`, "local|本地\nlife|生活\ntravel|旅游\nschool|教育\nsport|体育\nvideo|视频"), "\n") + `
    </ul></nav>
  </header>
  <main class="container">
    <h1>今日要闻</h1>
` + strings.Join(each(`    <article class="card" data-id="4410%[1]s">
      <img src="https://news.example/upload/2027/01/4410%[1]s_320x200.jpg" loading="lazy" alt="">
      <div class="card-body">
        <h2 class="card-title"><a href="/2027/0102/c4410%[1]s.html" target="_blank">%[2]s</a></h2>
        <p class="card-text">%[3]s</p>
        <div class="meta"><time datetime="2027-01-02T07:1%[1]s">07:1%[1]s</time></div>
      </div>
    </article>`, articles), "\n") + `
  </main>
  <footer class="site-footer"><a href="/about/">关于我们</a> | <a href="/contact/">联系方式</a><p>&copy; 2027 湖滨日报</p></footer>
  <script src="/static/js/vendor.b27d90.js" defer></script>
</body>
</html>`
}

func newsFeed() string {
	return `<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom" xmlns:dc="http://purl.org/dc/elements/1.1/">
<channel>
  <title>湖滨日报</title>
  <link>https://news.example/</link>
  <atom:link href="https://news.example/feed/" rel="self" type="application/rss+xml"/>
  <description>每天早上为你整理本地新闻</description>
  <language>zh-CN</language>
  <lastBuildDate>Sat, 02 Jan 2027 07:20:00 +0800</lastBuildDate>
` + strings.Join(each(`  <item>
    <title><![CDATA[%[2]s]]></title>
    <link>https://news.example/2027/0102/c4410%[1]s.html</link>
    <guid isPermaLink="false">https://news.example/?p=4410%[1]s</guid>
    <dc:creator><![CDATA[编辑部]]></dc:creator>
    <category><![CDATA[本地]]></category>
    <pubDate>Sat, 02 Jan 2027 07:1%[1]s:00 +0800</pubDate>
    <description><![CDATA[<p><img src="https://news.example/upload/2027/01/4410%[1]s_320x200.jpg" alt=""/></p><p>%[3]s</p>]]></description>
  </item>`, articles), "\n") + `
</channel>
</rss>`
}
